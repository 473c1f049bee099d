import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager

import numpy as np
import pytest

from harness import ROOT
from oddmote.core.errors import OddmoteError
from oddmote.core.manifest import Channel
from oddmote.core.messages import Ack
from oddmote.node import outbox as module
from oddmote.node.agent import LearningAgent
from oddmote.node.outbox import DISK_BYTES, Outbox


def fill(outbox, start, stop, step=4, width=1):
    """A report a second, whose time is its number. Nothing is acknowledged."""
    agent = LearningAgent([Channel(f"temperature_{i}") for i in range(width)])
    for now in range(start, stop, step):
        times = np.arange(now, min(stop, now + step))
        outbox.put(agent.feed(times, np.ones((len(times), width))), now)
        outbox.spill(now + step)


def drain(outbox):
    times = []
    for _ in range(100):
        if batch := outbox.head():
            times += batch.reports.times.tolist()
            outbox.acknowledge(Ack(batch.boot, batch.end))
        if not len(outbox):
            return times
    raise AssertionError("the outbox never empties")


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "outbox.db"


def test_reports_outlive_restarts_in_order(path):
    for start in (0, 10):
        with closing(Outbox(path)) as outbox:
            fill(outbox, start, start + 10, step=1)
    with closing(Outbox(path)) as outbox:
        assert len(outbox) == 20
        assert drain(outbox) == list(range(20))
    assert len(Outbox(path)) == 0


def test_reports_that_are_acknowledged_in_time_never_touch_the_disk(path):
    outbox = Outbox(path)
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    for second in range(500):
        fill(outbox, second, second + 1, step=1)
        assert drain(outbox) == [second]
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_a_kill_at_any_second_costs_at_most_five(path, tmp_path_factory):
    outbox = Outbox(path)
    for second in range(12):
        fill(outbox, second, second + 1, step=1)
        left = shutil.copytree(path.parent, tmp_path_factory.mktemp("killed") / "state")
        with closing(Outbox(left / path.name)) as restarted:
            assert len(outbox) - len(restarted) < 5


def test_past_its_limit_the_oldest_go_and_the_count_survives(path):
    with closing(Outbox(path, limit=20_000)) as outbox:
        fill(outbox, 0, 4000, step=40)
    outbox = Outbox(path)
    assert 0 < len(outbox) < 600
    assert drain(outbox) == list(range(outbox.dropped, 4000))
    assert path.stat().st_size < 100_000


def test_the_default_limit_holds_a_week_of_sixteen_channels_at_1_hz():
    outbox, share = Outbox(None, DISK_BYTES // 1000), 7 * 86_400 // 1000
    fill(outbox, 0, 2 * share, width=16)  # twice, to leave room for a code
    assert outbox.dropped == 0


def test_a_full_disk_loses_only_what_memory_cannot_hold(path, monkeypatch):
    monkeypatch.setattr(module, "MEMORY_BYTES", 50_000)
    outbox = Outbox(path)
    fill(outbox, 0, 40)
    with full_disk():
        fill(outbox, 40, 1000)
        lost = outbox.dropped
        assert 0 < lost < 900
        assert "cannot write the outbox" in next(iter(outbox.notices))
        assert drain(outbox) == [*range(40), *range(40 + lost, 1000)]
    fill(outbox, 1000, 1100)
    outbox.close()
    outbox = Outbox(path)
    assert (drain(outbox), outbox.dropped) == (list(range(1000, 1100)), lost)


def test_a_node_can_start_on_a_full_disk(path):
    with full_disk():
        outbox = Outbox(path)
        fill(outbox, 0, 40)
    outbox.close()
    assert drain(Outbox(path)) == list(range(40))


@pytest.mark.parametrize(("damage", "fewest"), [("cut", 1500), ("hole", 3800), ("header", 0)])
def test_what_is_readable_in_a_damaged_file_is_delivered(path, damage, fewest):
    with closing(Outbox(path)) as outbox:
        fill(outbox, 0, 4000, step=20)
    content = bytearray(path.read_bytes())
    middle = len(content) // 8192 * 4096
    if damage == "cut":
        del content[middle + 100 :]
    else:
        start = middle if damage == "hole" else 0
        content[start : start + 4096] = b"\xff" * 4096
    path.write_bytes(content)

    outbox = Outbox(path)
    fill(outbox, 4000, 4020, step=20)
    times = drain(outbox)
    assert times == sorted(set(times))
    assert fewest + 20 <= len(times) < 4020
    assert damage == "header" or len(times) + outbox.dropped == 4020
    assert "the outbox was damaged" in " ".join(outbox.notices)
    assert len(list(path.parent.glob("damaged-*-outbox.db"))) == 1


def test_no_scrambled_byte_stops_delivery(tmp_path):
    with closing(Outbox(tmp_path / "whole.db")) as outbox:
        fill(outbox, 0, 200)
    whole, rng = np.fromfile(tmp_path / "whole.db", np.uint8), np.random.default_rng(0)
    used = 100 + np.flatnonzero(whole[100:])  # past the header, which holds the format's number
    for attempt in range(40):
        content = whole.copy()
        content[rng.choice(used, 5)] = rng.integers(256, size=5)
        content.tofile(path := tmp_path / f"{attempt}.db")
        with closing(Outbox(path)) as outbox:
            drain(outbox)
            fill(outbox, 1000, 1008)
            assert drain(outbox)[-8:] == list(range(1000, 1008))


def test_a_scrambled_row_is_dropped_alone(path):
    with closing(Outbox(path)) as outbox:
        fill(outbox, 0, 12)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE batches SET payload = zeroblob(length(payload)) WHERE id = 2")
    outbox = Outbox(path)
    assert (drain(outbox), outbox.dropped) == ([0, 1, 2, 3, 8, 9, 10, 11], 4)


def test_format_1_opens_and_a_newer_one_is_refused_untouched(path):
    shutil.copy(ROOT / "tests" / "fixtures" / "outbox-1.db", path)
    with closing(Outbox(path)) as outbox:
        assert drain(outbox) == list(range(12))
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(OddmoteError, match=r"format 99.*upgrade"):
        Outbox(path)
    assert path.read_bytes() == before
