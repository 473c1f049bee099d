"""Crashes, damaged checkpoints, late backlogs and a full disk, on a real broker and store."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

from oddmote.core.messages import Batch, GatewayStatus, from_json
from oddmote.core.snapshot import freeze, thaw
from oddmote.gateway.runtime import checkpoints as scoring
from oddmote.gateway.runtime import service
from oddmote.gateway.scoring import Scorer
from oddmote.gateway.site import SiteState
from oddmote.gateway.store import schema
from traffic import assert_same_scores, batch, score_table

on_sqlite = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


def batches(story, start=0, stop=720, step=60):
    """(node, batch) for these minutes of the story, in time order."""
    origin = story.reports["room-1"].times
    for first in range(start, stop, step):
        for node, reports in story.reports.items():
            last = origin[min(stop, first + step) - 1]
            rows = np.flatnonzero((origin[first] <= reports.times) & (reports.times <= last))
            if len(rows):
                yield node, Batch(1, int(rows[0]), reports.between(rows[0], rows[-1] + 1))


def play(rig, story, start=0, stop=720):
    for node, one in batches(story, start, stop):
        rig.deliver(node, one)


def change_checkpoint(rig, **columns):
    with rig.store.begin() as db:
        db.execute(schema.checkpoints.update().values(**columns))


class Killed(BaseException):
    pass


def test_kills_around_any_commit_change_nothing(rig, bundle, story, monkeypatch):
    monkeypatch.setattr(scoring, "SAVE_EVERY", 0)
    rng, kills = np.random.default_rng(0), 0

    def maybe_die(*_):
        if rng.random() < 0.02:
            raise Killed

    for node, one in batches(story):
        while True:
            if not rig.gateway:
                rig.start(bundle)
                with rig.gateway.journal.transaction() as db:
                    pass
                # Just before a commit, and just after one: as the next transaction begins.
                event.listen(db, "commit", maybe_die)
                event.listen(db, "begin", maybe_die)
            try:
                rig.deliver(node, one)
                break
            except Killed:
                db.invalidate()
                rig.crash()
                kills += 1
    rig.crash()
    rig.start(bundle)
    rig.gateway.poll(0)
    rig.stop()
    assert kills >= 5
    assert rig.incidents() == story.results.incidents
    assert_same_scores(rig.history.scores(), story.results.scores)


@on_sqlite
def test_a_restart_announces_nothing_again(rig, bundle, story):
    def announced():
        return [message for message in rig.heard if "/incidents/" in message.topic]

    rig.start(bundle)
    play(rig, story, stop=220)
    rig.stop()
    rig.start(bundle)
    play(rig, story, start=220)
    rig.stop()
    rig.start(bundle)
    rig.deliver("stranger", batch(0, 1))
    assert max(Counter(announced()).values()) == 1
    assert {message.topic.split("/")[-1] for message in announced()} == {*story.results.incidents}


def misshapen(content):
    state = thaw(content, SiteState)
    past = state.watch.signals.own_past
    past.level = past.level[:, :2]
    return freeze(state)


@on_sqlite
@pytest.mark.parametrize("spoil", [lambda content: content[:100], misshapen], ids=["cut", "shape"])
def test_a_useless_checkpoint_costs_only_the_filters(rig, bundle, story, spoil):
    rig.start(bundle)
    play(rig, story, stop=220)
    rig.deliver(*next(batches(story, 220)))  # it waits for the other nodes
    rig.stop()
    (still_open,) = (one for one in rig.incidents().values() if not one.closed)
    (mark,) = rig.history.rows(rig.history.select(schema.checkpoints))
    change_checkpoint(rig, state=spoil(mark.state))

    rig.start(bundle)
    play(rig, story, 220, 230)
    assert not rig.incidents()[still_open.id].closed
    play(rig, story, start=230)
    rig.stop()
    assert rig.incidents()[still_open.id].closed
    assert rig.history.overview().counters["setbacks"] == 1
    scores = score_table(rig.history.scores())
    for node, reports in story.reports.items():
        assert np.isfinite(scores[node][:, 2]).sum() == len(reports)


@on_sqlite
def test_a_report_that_breaks_the_scorer_is_passed_over(rig, bundle, story, monkeypatch):
    poison, run = story.reports["room-1"].times[70], Scorer.run

    def fragile(self, times, *others):
        assert poison not in times
        return run(self, times, *others)

    monkeypatch.setattr(Scorer, "run", fragile)
    rig.start(bundle)
    play(rig, story, stop=180)
    rig.crash()
    rig.start(bundle)
    play(rig, story, 180, 240)
    rig.stop()
    assert rig.history.overview().counters["setbacks"] == 2
    assert np.isfinite(score_table(rig.history.scores())["room-2"][-120:, 2]).all()
    assert sum(len(one.reports) for _, one in rig.history.batches()) == 5 * 240


def test_a_late_backlog_is_scored_and_told_once(rig, bundle, story, monkeypatch):
    monkeypatch.setattr(service, "SETTLE", 0)
    monkeypatch.setattr("oddmote.gateway.runtime.backfill.SLICE", 200)
    cut_off = story.reports["room-1"]
    rig.start(bundle)
    play(rig, story, stop=120)
    for node, one in batches(story, 120, 340):
        if node != "room-1":
            rig.deliver(node, one)
    rig.gateway.finish(int(cut_off.times[340]) - bundle.manifest.tick // 2)
    rig.deliver("room-1", Batch(1, 120, cut_off.between(120, 340)))
    rig.gateway._scoring.hurry = True
    rig.run_until(lambda: any(one.late for one in rig.incidents().values()))
    assert list(rig.history.rows(rig.history.select(schema.backlog))), "it works in slices"
    rig.crash()

    rig.start(bundle)
    play(rig, story, start=340)
    rig.run_until(lambda: not list(rig.history.rows(rig.history.select(schema.backlog))))
    rig.stop()
    told = [
        (one.kind == "offline", one.late)
        for one in rig.incidents().values()
        if "room-1" in one.nodes
    ]
    assert told == [(True, False), (False, True)]
    assert all(one.closed for one in rig.incidents().values())
    np.testing.assert_allclose(
        score_table(rig.history.scores())["room-1"][:, :3],
        score_table(story.results.scores)["room-1"][:, :3],
        rtol=1e-4,
    )


@on_sqlite
def test_a_full_disk_is_shown_and_loses_nothing(rig):
    def allow(pages):
        with rig.gateway.journal.transaction() as db:
            db.exec_driver_sql(f"PRAGMA max_page_count = {pages}")

    def troubles():
        statuses = (m.payload for m in rig.heard if m.topic == rig.topics.gateway_status)
        return [from_json(status, GatewayStatus).trouble for status in statuses]

    rig.start()
    rig.deliver("a", batch(0, 10))
    allow(1)
    large = batch(10, 5000)
    with pytest.raises(OperationalError):
        rig.deliver("a", large)
    allow(10**6)
    rig.run_until(lambda: any("disk is full" in text for text in troubles()))
    assert not rig.acknowledged("a", large)
    rig.deliver("a", large)
    rig.stop()
    assert [(one.first, one.end) for _, one in rig.history.batches()] == [(0, 10), (10, 5000)]
    assert rig.history.overview().counters["store_failures"] == 1


@on_sqlite
def test_reports_under_an_older_bundle_are_still_scored(rig, bundle, story):
    newer = type(bundle)(bundle.manifest, bundle._files | {"note.txt": b"retrained"})
    rig.start(bundle)
    play(rig, story, stop=60)
    rig.gateway.activate(newer)
    rig.crash()
    rig.start(bundle)
    assert rig.gateway.bundle.id == newer.id
    for node, one in batches(story, 60, 120):
        name = newer.id if node < "room-3" else bundle.id
        rig.deliver(node, replace(one, reports=replace(one.reports, bundle=name)))
    rig.stop()
    assert [np.isfinite(t[:, 2]).sum() for t in score_table(rig.history.scores()).values()] == [
        120
    ] * 5
