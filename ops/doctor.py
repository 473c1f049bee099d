"""`oddmote doctor`: looks at everything that a node needs, and changes nothing."""

import logging
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime, timedelta
from pathlib import Path
from time import monotonic, sleep
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ..core.bands import parse_band
from ..core.certificates import NOTICE, expiry_in_words, time_left
from ..core.errors import InputError, OddmoteError
from ..core.messages import GatewayStatus, from_json
from ..core.times import DAY, SECOND, to_datetime
from ..core.topics import Topics
from ..node.clock import wall_clock
from ..node.fit import check_fit
from ..node.intake import SourceThreads
from ..node.model_cache import ModelCache
from ..node.settings import NodeSettings
from ..node.sources.streams import run_briefly
from .connection import Connection
from .plausible import doubt

URGENT = timedelta(days=7)  # before a certificate expires


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "FIX"]
    subject: str
    text: str


def run_doctor(settings: NodeSettings, seconds: float) -> None:
    logging.getLogger("oddmote").setLevel(logging.ERROR)  # the findings say the same
    # Read often, so that a sensor which fails now and then gets another chance.
    intake = SourceThreads([replace(source, period="2s") for source in settings.sources], None)
    slowest = max(source.read_time() for source in settings.sources) / SECOND
    checks = (
        _sensors(intake, seconds + slowest),
        _broker(settings, seconds),
        _clock(),
        _disk(settings),
        _model(settings, intake),
    )
    failed = 0
    for check in checks:
        for verdict, subject, text in check:
            print(f"{verdict:4}  {subject:12}  {text}", flush=True)
            failed += verdict == "FIX"
    if failed:
        raise OddmoteError(f"{failed} thing{'s' * (failed > 1)} to fix")


def _sensors(intake: SourceThreads, seconds: float) -> Iterator[Finding]:
    if intake.stdin:
        yield Finding("note", "sensors", "it reads standard input; add a [[source]] for a sensor")
        return
    intake.start(lambda: None)
    deadline, sampler = monotonic() + seconds, intake.sampler
    values = sampler.values(monotonic())
    while monotonic() < deadline and any(map(math.isnan, values.values())):
        sleep(0.05)
        values |= {name: v for name, v in sampler.values(monotonic()).items() if not math.isnan(v)}
    intake.close()
    silence = f"no value in {seconds:g} s; check `from`, or wait longer with --seconds"
    # An axis's RMS speaks for the dozens of bands of its spectrum.
    for channel in (one for one in intake.declared if not parse_band(one.name)):
        name, low, high, value = channel.name, channel.low, channel.high, values[channel.name]
        reading = f"{value:g} {channel.unit}".rstrip()
        if math.isnan(value):
            yield Finding("FIX", name, _with_cure(sampler.error(name)) or silence)
        elif not low <= value <= high:
            yield Finding("FIX", name, f"{reading} is not in [{low:g}, {high:g}]; check `scale`")
        elif reason := doubt(channel, value):
            yield Finding("note", name, f"{reading} is {reason}; if it is wrong, check `scale`")
        else:
            yield Finding("ok", name, reading)


def _with_cure(error: str) -> str:
    if "Permission denied" in error and "/dev/" in error:
        return f"{error}; add this user to the device's group, which for a serial port is dialout"
    return error


def _broker(settings: NodeSettings, seconds: float) -> Iterator[Finding]:
    topics = Topics(settings.site)
    echo = topics.node(settings.name, "echo")
    try:
        with closing(
            Connection(settings.broker, [topics.gateway_status], echo, seconds)
        ) as connection:
            status = connection.latest.get(topics.gateway_status, b"")
            expiries = connection.expiries
    except OddmoteError as error:
        yield Finding("FIX", "broker", str(error))
        return
    yield Finding("ok", "broker", f"{settings.broker} lets {settings.name} use its topics")
    yield from _certificates(expiries)
    with suppress(InputError):
        if from_json(status, GatewayStatus).state == "online":
            yield Finding("ok", "gateway", "online")
            return
    yield Finding("FIX", "gateway", f"none is online for site {settings.site!r}; start it")


def _certificates(expiries: dict[str, datetime]) -> Iterator[Finding]:
    due = {name: end for name, end in expiries.items() if time_left(end) < NOTICE}
    for name, end in due.items():
        verdict = "FIX" if time_left(end) < URGENT else "note"
        yield Finding(verdict, "certificates", f"{expiry_in_words(name, end)}; renew it")
    if expiries and not due:
        yield Finding("ok", "certificates", f"valid until {min(expiries.values()):%Y-%m-%d}")


def _clock() -> Iterator[Finding]:
    now, advice = wall_clock(), "run: sudo timedatectl set-ntp true"
    time = f"{to_datetime(now):%Y-%m-%d %H:%M:%S} UTC"
    answer = b""
    with suppress(OSError, InputError):
        if Path("/run/systemd/system").is_dir():
            answer = run_briefly(("timedatectl", "show", "-P", "NTPSynchronized"), 5 * SECOND)
    if now + DAY < Path(__file__).stat().st_mtime * SECOND:
        yield Finding("FIX", "clock", f"{time} is before oddmote was installed; {advice}")
    elif answer.strip() == b"no":
        yield Finding("FIX", "clock", f"{time} is not kept by a time server; {advice}")
    elif answer:
        yield Finding("ok", "clock", f"{time}, kept by a time server")
    else:
        yield Finding("note", "clock", f"{time}; check that a time server keeps it")


def _disk(settings: NodeSettings) -> Iterator[Finding]:
    state = settings.state.resolve()
    folder = next(path for path in (state, *state.parents) if path.exists())
    free = shutil.disk_usage(folder).free >> 20
    if not os.access(folder, os.W_OK):
        yield Finding("FIX", "disk", f"this user cannot write in {folder}")
    elif free < settings.outbox_size:
        need = f"the outbox may need {settings.outbox_size:,}; free some, or lower --outbox-size"
        yield Finding("FIX", "disk", f"{free:,} MB free in {folder}, but {need}")
    else:
        yield Finding("ok", "disk", f"{free:,} MB free in {folder}")


def _model(settings: NodeSettings, intake: SourceThreads) -> Iterator[Finding]:
    try:
        bundle = ModelCache(settings.state, settings.name).current(settings.bundle)
        if bundle is None:
            yield Finding("note", "model", "none yet: the node is learning until you deploy one")
            return
        check_fit(bundle, settings, intake.declared)
        yield Finding("ok", "model", f"bundle {bundle.id} runs on this node")
    except (InputError, OSError) as error:
        yield Finding("FIX", "model", str(error))
