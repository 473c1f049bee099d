"""A replay from start to end: play it, perhaps again with faults, and write down what happened."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from ..core.arrays import Floats
from ..core.bundle import Bundle
from ..core.errors import InputError
from ..core.manifest import (
    BUDGET,
    FORMAT,
    LARGEST,
    Channel,
    Manifest,
    NodeSpec,
    SphereSpec,
    WatchSpec,
)
from ..core.messages import Incident, to_json
from ..core.times import DAY, to_datetime
from ..gateway.display.spreadsheets import write_scores
from ..gateway.results import Results
from ..training.data import Recording
from ..training.faults import Fault, inject, plan_faults
from .baselines import smallest_steps
from .evaluation import Catch, Summary, match_faults, summarise

_FILES = "report.html", "scores.csv", "incidents.jsonl", "summary.json", "faults.jsonl"

# Plays a recording under a name. It gives the results and, over MQTT, the bytes of the reports.
Player = Callable[[Recording, str], tuple[Results, int | None]]


@dataclass(frozen=True)
class Run:
    recording: Recording
    bundle: Bundle | None
    budget: float  # in false incidents per node-week
    results: Results
    catches: list[Catch]
    summary: Summary
    untouched: "Run | None" = None  # the same replay without its faults

    @property
    def manifest(self) -> Manifest | None:
        return self.bundle and self.bundle.manifest

    @property
    def name(self) -> str:
        return f"bundle {self.bundle.id}" if self.bundle else "no bundle"

    @property
    def incidents(self) -> list[Incident]:
        return sorted(self.results.incidents.values(), key=lambda one: (one.opened, one.id))


@dataclass(frozen=True)
class Trial:
    """One bundle on a recording as it is, and perhaps on the same with faults in it."""

    untouched: Run
    faulty: Run | None = None


def play(
    player: Player,
    name: str,
    recording: Recording,
    bundle: Bundle | None,
    faults: Sequence[Fault] = (),
    untouched: Run | None = None,
    budget: float | None = None,
) -> Run:
    """`faults` are those that the recording is known to hold. `budget` is the player's."""
    results, payload_bytes = player(recording, name)
    catches = match_faults(
        faults, results.incidents.values(), untouched.incidents if untouched else ()
    )
    summary = summarise(recording, bundle.id if bundle else "", results, catches)
    summary.payload_bytes = payload_bytes
    budget = budget or (bundle.manifest.watch.budget if bundle else BUDGET)
    return Run(recording, bundle, budget, results, catches, summary, untouched)


def play_with_faults(
    player: Player, untouched: Run, seed: int, faults: Sequence[Fault] = ()
) -> Run:
    """Without `faults`, they are planned from the seed."""
    recording, bundle = untouched.recording, untouched.bundle
    faults = faults or _plan(recording, bundle, np.random.default_rng(seed))
    channels = {(node, name) for node, own in recording.tracks.items() for name in own.channels}
    seen = [fault for fault in faults if (fault.node, fault.channel) in channels]
    spoiled = inject(recording, seen, np.random.default_rng([seed, 1]))
    return play(player, "injected", spoiled, bundle, faults, untouched, untouched.budget)


def _plan(recording: Recording, bundle: Bundle | None, rng: np.random.Generator) -> list[Fault]:
    """With no bundle the first day is left alone, since a site takes what it holds for normal."""
    if bundle:
        return plan_faults(recording, bundle.manifest, rng)
    if recording.stop - recording.start <= DAY + recording.period:
        raise InputError("with no bundle, faults are injected after the first day: give more data")
    return plan_faults(recording.split(recording.start + DAY)[1], _outline(recording), rng)


def _outline(recording: Recording) -> Manifest:
    """As much of a manifest as sizes faults: each channel's deviation and its smallest step."""

    def channel(name: str, values: Floats) -> Channel:
        if not len(values := values[np.abs(values) <= LARGEST]):
            return Channel(name)
        step = float(smallest_steps(values[:, None])[0])
        return Channel(name, resolution=step, deviation=float(values.std()))

    no_sphere = SphereSpec(1, 1, 1, 0, 0)
    nodes = (
        NodeSpec(node, tuple(map(channel, own.channels, own.values.T)), 1, True, no_sphere)
        for node, own in recording.tracks.items()
    )
    return Manifest(FORMAT, recording.period, 1, tuple(nodes), WatchSpec(BUDGET))


def clear(out: Path) -> None:
    """Remove what an earlier replay wrote here, and nothing else."""
    folders = [out / "injected" / "compared", out / "injected", out / "compared"]
    for folder in (one for one in (*folders, out) if one.is_dir()):
        for name in _FILES:
            (folder / name).unlink(missing_ok=True)
    for folder in folders:
        with suppress(OSError):  # it is absent, or holds something of the user's
            folder.rmdir()


def write(run: Run, out: Path) -> None:
    """Everything but the report."""
    out.mkdir(parents=True, exist_ok=True)
    with (out / "scores.csv").open("w", encoding="utf-8", newline="") as file:
        write_scores(run.results.scores, file)
    (out / "incidents.jsonl").write_bytes(b"".join(to_json(one) + b"\n" for one in run.incidents))
    (out / "summary.json").write_bytes(msgspec.json.format(to_json(run.summary)) + b"\n")
    if run.catches:
        (out / "faults.jsonl").write_bytes(b"".join(_fault_line(catch) for catch in run.catches))


def _fault_line(catch: Catch) -> bytes:
    fault = catch.fault
    times = {"start": to_datetime(fault.start), "stop": to_datetime(fault.stop)}
    found = {"incident": catch.incident and catch.incident.id}
    return to_json(msgspec.to_builtins(fault) | times | found) + b"\n"
