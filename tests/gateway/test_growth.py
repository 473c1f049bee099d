"""Routine work must not grow with the store's past. It is counted in SQLite's steps."""

import shutil
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from sqlalchemy import event, inspect

from harness import ROOT
from oddmote.core.times import DAY, HOUR, SECOND
from oddmote.gateway.results import Results
from oddmote.gateway.runtime.announcer import Announcer
from oddmote.gateway.site import SiteState
from oddmote.gateway.store import Journal, open_store, schema, upkeep
from oddmote.gateway.store.blocks import add_blocks, score_block
from oddmote.gateway.store.deliveries import Deliveries
from oddmote.gateway.store.feedback import Change, feedback, judge
from oddmote.gateway.web.server import Address, dashboard
from stored import ask, incident, put
from traffic import START, batch, noise, seconds

PATHS = ("", "node?name=a&last=1h", "incidents", "incidents?open=true", "api/site", "metrics")


def fill(journal, past):
    rng, now = np.random.default_rng(0), journal.clock()
    blocks = [score_block(noise("a", seconds(3600 * i, 3600 * i + 2), rng)) for i in range(past)]
    with journal.transaction() as db:
        db.execute(schema.incidents.update().values(announced=True))
        db.execute(feedback.insert(), [{"site": "home", "incident": f"i{i}"} for i in range(past)])
        unexpired = {"site": "home", "arrived": now + 19 * DAY}
        db.execute(schema.states.insert(), [unexpired] * past)
        for table in (schema.archive, schema.rollups):
            add_blocks(db, table, "home", now, blocks)
        fresh = [blocks[-1] | {"node": f"n{i}" if i else "a", "late": False} for i in range(past)]
        add_blocks(db, schema.scores, "home", now, fresh)
    for first, bundle in ((0, ""), (past, "b")):
        journal.record([("a", batch(i, i + 1, bundle=bundle)) for i in range(first, first + past)])
    journal.save(Results(), SiteState())


def visit(url):
    assert ask(url).status == 200


def steps_with(past, folder):
    store, steps = open_store(folder, create=True), []
    store.dispose()
    event.listen(
        store, "connect", lambda db, _: db.set_progress_handler(lambda: steps.append(0), 1)
    )

    def cost(job):
        steps.clear()
        job()
        return len(steps)

    told = (incident(f"i{i}", "a", closed=i < past - 3, at=START + i * HOUR) for i in range(past))
    history = put(store, "home", *told, nodes=["a"])
    with closing(Journal(store, "home")) as journal, dashboard(store, Address(port=0)) as url:
        fill(journal, past)
        keeper, now = upkeep.Upkeep(journal), journal.clock()
        jobs = {f"/{path}": partial(visit, url + path) for path in PATHS} | {
            "a verdict": lambda: judge(history, "i0", Change(note="damp")),
            "ended alerts": Deliveries(history, "hook").ended,
            "announcing": Announcer(SimpleNamespace(ready=True), journal, history).poll,
            "noting an announcement": partial(journal.mark_announced, {"i0": "", "i1": ""}),
            "a span of reports": lambda: list(history.batches(START, START + 5 * SECOND)),
            "resuming": journal.resume,
            "idle upkeep": partial(keeper.step, now),
            "packing": partial(keeper.step, now + 2 * HOUR),
        }
        costs = {name: cost(job) for name, job in jobs.items()}
        with journal.transaction() as db:
            db.execute(schema.scores.delete())
        costs["expiring scores"] = cost(partial(keeper.step, now + 20 * DAY))
        with journal.transaction() as db:
            db.execute(schema.archive.delete())
        costs["expiring reports"] = cost(partial(keeper.step, now + 20 * DAY))
    store.dispose()
    return costs


def test_ten_times_the_past_costs_no_more(tmp_path, monkeypatch):
    monkeypatch.setattr(upkeep, "STEP_BLOCKS", 20)
    monkeypatch.setattr(upkeep, "TRAINING_REPORTS", 1)
    small, large = (steps_with(past, tmp_path / str(past)) for past in (100, 1000))
    assert large == pytest.approx(small, rel=0.2)


def test_a_gateway_adds_the_indexes_that_a_store_lacks(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / "store-1", tmp_path / "state")
    found = inspect(open_store(folder, create=True))
    for table in schema.metadata.sorted_tables:
        names = {index["name"] for index in found.get_indexes(table.name)}
        assert names == {index.name for index in table.indexes}
