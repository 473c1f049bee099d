"""`oddmote store` and `oddmote history`, on both databases."""

import io
from contextlib import closing
from dataclasses import replace
from threading import Event, Thread

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sqlalchemy import select

from harness import free_port, oddmote
from oddmote.cli.main import main
from oddmote.core.process import sole_use
from oddmote.core.times import DAY, HOUR
from oddmote.gateway.results import Results
from oddmote.gateway.site import SiteState
from oddmote.gateway.store import History, Journal, feedback, open_store, schema
from oddmote.gateway.store.upkeep import Upkeep
from servers import place_of
from stored import incident, on_sqlite, put
from traffic import START, batch, noise, seconds


def run(*args, status=0):
    result = CliRunner().invoke(main, [*map(str, args)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def at(store):
    place = place_of(store)
    return ["--store" if isinstance(place, str) else "--state", place]


def contents(store):
    with store.connect() as db:
        tables = schema.metadata.sorted_tables
        return {t.name: db.execute(select(t).order_by(*t.primary_key)).all() for t in tables}


@pytest.fixture
def history(store, bundle):
    """A site with something of every kind, and with all its scores packed."""
    incidents = incident("old", "a", closed=True), incident("open", "a", at=START + DAY)
    history = put(store, "home", *incidents, nodes="ab", bundle=bundle, states=[(START, "on")])
    feedback.judge(history, "old", feedback.Change(false=True))
    with closing(Journal(store, "home")) as journal:
        journal.record([("a", batch(0, 10)), ("a", batch(100_000, 100_010))])
        journal.save(Results([noise("a", seconds(0, 10), np.random.default_rng(0))]), SiteState())
        Upkeep(journal).step(journal.clock() + 2 * HOUR)
    return history


def test_a_backup_restores_to_either_database(store, history, postgres, tmp_path):
    run("store", "backup", tmp_path / "backup", *at(store))
    whole, url = contents(store), postgres.new_database()
    del whole["checkpoints"]  # its marks may be lowered to the last rows that there are
    for option, place in (("--state", tmp_path / "new"), ("--store", url)):
        run("store", "restore", tmp_path / "backup", option, place)
        restored = open_store(place)
        assert whole.items() <= contents(restored).items()
        with closing(Journal(restored, "home")) as journal:
            assert journal.record([("a", batch(0, 10))]) == []
            journal.record([("b", batch(0, 10))])
            journal.save(Results([noise("b", seconds(0, 10), np.random.default_rng(0))]), None)
            assert [node for node, _ in journal.resume()[1]] == ["b"]
        assert [block.node for block in History(restored, "home").scores()] == ["a"]
        refusal = run("store", "restore", tmp_path / "backup", option, place, status=2)
        assert "already holds a store" in refusal or "is in use" in refusal


def test_backups_and_readings_are_whole_beside_a_writer(store, tmp_path):
    stop, journal = Event(), Journal(store, "home")

    def write():
        first = 0
        while not stop.wait(0.002):
            one = batch(first, first := first + 10)
            journal.record(
                [("a", replace(one, reports=replace(one.reports, channels=(f"c{first}",))))]
            )

    journal.record([("b", batch(0, 1))])
    writer = Thread(target=write)
    writer.start()
    try:
        readings = oddmote("history", "readings", *at(store)).stdout
        run("store", "backup", tmp_path / "backup", *at(store))
    finally:
        stop.set()
        writer.join()
        journal.close()
    assert (pd.read_csv(io.StringIO(readings)).iloc[:, 2:].count(axis=1) == 1).all()
    copy = contents(open_store(tmp_path / "backup"))
    assert sum(row.count for row in copy["batches"]) == sum(row.end for row in copy["streams"]) > 1
    assert sum(row.size for row in copy["batches"]) == copy["sites"][0].size


@on_sqlite
def test_a_move_takes_every_table_and_needs_a_stopped_gateway(store, history, postgres):
    url = postgres.new_database()
    with sole_use(place_of(store), "gateway"):
        assert "another gateway" in run("store", "move", *at(store), "--store", url, status=1)
    run("store", "move", *at(store), "--store", url)
    old, new = contents(store), contents(open_store(url))
    assert old.pop("checkpoints")[0].state == new.pop("checkpoints")[0].state
    assert old == new


def test_people_set_limits_and_drop_what_is_kept(store, history):
    assert "of 0.5 GB, and keeps full rate for 14 days" in run(
        "store", "limit", "--gigabytes", 0.5, *at(store)
    )
    assert "of 0.5 GB, and keeps full rate for 3 days" in run(
        "store", "limit", "--days", 3, *at(store)
    )
    assert "10 reports" in run("store", "drop", "recordings", "--before", "2027-01-05", *at(store))
    assert [one.first for _, one in history.batches()] == [100_000]
    assert "1 incidents" in run("store", "drop", "incidents", "--before", "2030-01-01", *at(store))
    assert ([one.id for one in history.incidents()], contents(store)["feedback"]) == (["open"], [])
    assert "Did you mean 'room-1'" in run("store", "forget", "room-1x", *at(store), status=2)
    run("store", "forget", "a", "room-1", *at(store))
    assert (history.forgotten(), list(history.nodes())) == ({"a", "room-1"}, ["b"])


@on_sqlite
@pytest.mark.parametrize("keep", [50, 20_000])
def test_a_cut_off_store_is_named_and_left_alone(store, history, keep):
    store.dispose()
    path = place_of(store) / "gateway.db"
    path.write_bytes(damaged := path.read_bytes()[:keep])
    message = run("history", "incidents", *at(store), status=1)
    assert f"{path} is damaged" in message
    assert path.read_bytes() == damaged


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:1/db",
        "postgresql://me@127.0.0.1:1/db?password=hunter2",
        "postgresql://me:hunter2@127.0.0.1:port/db",
        "mysql://me:hunter2@127.0.0.1/db",
        "me:hunter2",
    ],
)
def test_a_password_in_a_url_is_refused_and_never_shown(url):
    assert "hunter2" not in run("history", "scores", "--store", url, status=2)


def test_an_unreachable_store_is_named(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    url = f"postgresql://me@127.0.0.1:{free_port()}/db"
    message = run("history", "scores", "--store", url, status=1)
    assert f"cannot open the store {url}" in message
    assert "hunter2" not in message
