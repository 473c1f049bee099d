"""The files of every format, as tests/fixtures/make.py wrote them, must open in every release."""

import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from click.testing import CliRunner
from sqlalchemy import func, select

from fixtures.make import hours_of, plant, troubles
from harness import ROOT, oddmote
from oddmote.cli.main import main
from oddmote.core.broker import Broker
from oddmote.core.bundle import Bundle
from oddmote.core.times import DAY, HOUR, from_datetime
from oddmote.gateway.ingest.roster import Roster
from oddmote.gateway.runtime.checkpoints import Scoring
from oddmote.gateway.runtime.service import Gateway
from oddmote.gateway.site import try_out
from oddmote.gateway.store import History, Journal, StoreError, feedback, open_store, schema
from oddmote.gateway.store.copying import copy_store
from oddmote.gateway.store.database import tables_in
from oddmote.node import Detector
from oddmote.training import checkpoint
from oddmote.training.data import DataOptions, load
from traffic import START, score_table

FIXTURES = ROOT / "tests" / "fixtures"


def each(pattern):
    paths = sorted(FIXTURES.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=[path.name for path in paths])


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, path, tmp_path):
    """A copy of the store at `path`, in its own format, on each database in turn."""
    folder = shutil.copytree(path, tmp_path / "state")
    if request.param == "sqlite":
        return folder
    copy_store(open_store(folder), url := request.getfixturevalue("postgres").new_database())
    return url


def content(place):
    with open_store(place).connect() as db:
        return {t.name: db.execute(select(t).order_by(*t.primary_key)).all() for t in tables_in(db)}


@each("model-*.bundle")
def test_a_bundle_still_tells_a_fault_from_a_usual_reading(path):
    detector = Detector.load(path, node="room-1")
    usual = np.array([channel.typical for channel in detector.spec.channels])
    calm, wild = detector.step(usual), detector.step(usual + np.array([100, 0, 0]))
    assert wild.alarm
    assert wild.score > calm.score


@each("model-*.ckpt")
def test_a_checkpoint_still_exports(path):
    bundle = Bundle.from_bytes(checkpoint.load(path).bundle().to_bytes())
    try_out(bundle)
    values = plant()[1].tracks["room-1"].values
    ours, stored = (Detector(one, "room-1") for one in (bundle, Bundle.load(path.with_suffix(""))))
    np.testing.assert_allclose(ours.run(values).expected, stored.run(values).expected, rtol=1e-2)


@each("store-*")
def test_a_gateway_carries_on_from_the_store(path, place, mosquitto):
    store = open_store(place, create=True)
    with closing(Gateway(Broker.parse(mosquitto.url), store, "home", None)) as gateway:
        gateway.poll(0)
    history = gateway.history
    assert gateway.bundle.id in {Bundle.load(one).id for one in FIXTURES.glob("model-*.bundle")}
    assert sorted(history.nodes()) == ["room-1", "room-2", "room-3"]
    assert sum(len(batch.reports.readings) for _, batch in history.batches()) == 3 * 240
    assert [np.isfinite(t[:, 2]).sum() for t in score_table(history.scores()).values()] == [240] * 3
    assert history.trend("room-1", START, START + 30 * DAY)
    scored = np.concatenate([one.rows for one in history.scores(node="room-1")])
    sent = np.concatenate([one.reports.readings for _, one in history.batches(node="room-1")])
    np.testing.assert_allclose(scored["actual"], sent["values"], rtol=1e-6)
    (dead,) = (one for one in feedback.verdicts(history) if one.incident.kind == "missing")
    assert (dead.incident.nodes, dead.incident.closed) == (("room-2",), None)
    assert dead.note == "a loose wire"


@each("troubles-*")
def test_open_incidents_last_until_repair_and_detection_goes_on(path, place):
    history, day = History(store := open_store(place, create=True), "home"), troubles(plant()[1])
    accepted, offset, offline = history.incidents()
    with closing(Journal(store, "home")) as journal:
        bundle = history.bundle(history.overview().bundle)
        scoring = Scoring(journal, history, Roster({}, {}), bundle, math.inf)
        for hour, batches in zip(range(14), hours_of(day, bundle), strict=False):
            scoring.feed(journal.record(batches))
            scoring.advance(day.start + (hour + 1) * HOUR - bundle.manifest.tick // 2)
            scoring.save()
            if hour < 8:
                assert [one.id for one in history.incidents() if not one.closed] == [
                    offset.id,
                    offline.id,
                ]
    first, *repaired, new = feedback.verdicts(history)
    assert (first.incident, first.accepted) == (accepted, True)
    assert [(one.incident.id, one.note) for one in repaired] == [
        (offset.id, "in the sun"),
        (offline.id, ""),
    ]
    assert [one.incident.kind for one in repaired] == [offset.kind, "offline"]
    for one in repaired:
        assert one.incident.ending == "recovered"
        assert 8 <= (from_datetime(one.incident.closed) - day.start) / HOUR < 9
    assert (new.incident.nodes, new.incident.channels) == (("room-3",), ("pressure",))
    assert 12 <= (from_datetime(new.incident.opened) - day.start) / HOUR < 12.5


@each("troubles-1")
def test_a_migration_keeps_every_row_and_a_backup(path, place):
    before, on_sqlite = content(place), isinstance(place, Path)
    with ThreadPoolExecutor(4) as pool:  # workers start together; a folder has one gateway
        store, *_ = pool.map(lambda _: open_store(place, create=True), range(1 if on_sqlite else 4))
    backup = (
        place / "backup-format-1"
        if on_sqlite
        else f"{place}?options=-csearch_path%3Dpublic_format_1"
    )
    assert content(backup) == before
    after = content(place)
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {"version", "checkpoints", "sites"}
    assert after["sites"] == [(*row, None) for row in before["sites"]]  # no time zone yet
    assert after["version"] == [(schema.FORMAT,)]
    assert after["checkpoints"] == [(*before["checkpoints"][0][:-1], None)]
    with store.connect() as db:
        assert compare_metadata(MigrationContext.configure(db), schema.metadata) == []


@each("troubles-1")
def test_a_migration_that_fails_changes_nothing(path, place, monkeypatch):
    before = content(place)
    with monkeypatch.context() as patch:
        patch.setattr("alembic.op.execute", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            open_store(place, create=True)
    assert content(place) == before
    assert History(open_store(place, create=True), "home").format() == schema.FORMAT


@each("troubles-1")
@pytest.mark.parametrize("place", ["postgresql"], indirect=True)
def test_no_worker_migrates_a_store_under_another(path, place):
    with closing(Journal(store := open_store(place), "home")):
        with pytest.raises(StoreError, match="earlier release is running site home"):
            open_store(place, create=True)
        with store.connect() as db:
            assert db.scalar(select(func.max(schema.version.c.format))) == 1


@each("troubles-1")
def test_commands_read_an_earlier_store_and_leave_it_as_it_is(path, place, tmp_path):
    def run(*words, status=0):
        result = CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    before, where = content(place), ["--state" if isinstance(place, Path) else "--store", place]
    assert "Note: in the sun" in run("status", *where)
    assert "in the sun,major," in oddmote("history", "incidents", *where).stdout
    assert "0.25 false incidents" in run("budget", *where)
    assert "start this one's gateway" in run("budget", 1, *where, status=2)
    run("store", "backup", tmp_path / "backup", *where)
    run("store", "restore", tmp_path / "backup", "--state", tmp_path / "restored")
    assert len(load([str(tmp_path / "backup")], DataOptions()).verdicts) == 3
    assert content(place) == content(tmp_path / "restored") == before
