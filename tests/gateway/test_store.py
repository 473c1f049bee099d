"""The journal, its upkeep and the history, on both databases."""

from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import func, select

from oddmote.core.errors import OddmoteError
from oddmote.core.messages import Batch
from oddmote.core.times import DAY, HOUR, MINUTE, SECOND
from oddmote.gateway.results import Results
from oddmote.gateway.site import SiteState
from oddmote.gateway.store import History, Journal, open_store, schema, upkeep
from oddmote.gateway.store import journal as journal_module
from oddmote.gateway.store.upkeep import Upkeep
from servers import place_of
from traffic import START, assert_same_scores, batch, noise, readings, seconds


@pytest.fixture
def journal(store):
    with closing(Journal(store, "home")) as journal:
        yield journal


@pytest.fixture
def history(store):
    return History(store, "home")


def stored(history, *span):
    values = (one.reports.readings["values"][:, 0] for _, one in history.batches(*span))
    return [int(value) for column in values for value in column]


def count(history, table):
    return len(list(history.rows(history.select(table))))


def tidy(journal, after):
    keeper, now = Upkeep(journal), journal.clock() + after
    while keeper.step(now):
        pass


def limit(journal, **limits):
    with journal.transaction() as db:
        db.execute(schema.sites.update().values(**limits))


def write_scores(journal, times, blocks, nodes="ab"):
    rng, written = np.random.default_rng(0), []
    for part in np.array_split(times, blocks):
        written += (scores := [noise(node, part, rng) for node in nodes])
        journal.save(Results(scores), SiteState())
    return written


def test_repeats_and_overlaps_are_stored_once_across_restarts(store, history):
    with closing(Journal(store, "home")) as journal:
        journal.record([("a", batch(0, 5)), ("a", batch(0, 5)), ("a", batch(3, 8))])
    with closing(Journal(store, "home")) as journal:
        assert journal.record([("a", batch(0, 8))]) == []
        journal.record([("a", batch(6, 10))])
        assert journal.reports == 10
    assert stored(history) == list(range(10))


def test_sites_nodes_and_boots_are_numbered_apart(store, journal, history):
    journal.record([("a", batch(0, 2)), ("b", batch(0, 2)), ("a", batch(0, 2, boot=2))])
    with closing(Journal(store, "shed")) as other:
        other.record([("a", batch(0, 2))])
    assert stored(history) == [0, 1] * 3
    assert stored(History(store, "shed")) == [0, 1]


def test_a_span_finds_exactly_the_batches_that_touch_it(journal, history):
    rng = np.random.default_rng(0)
    firsts, lengths = rng.integers(0, 10**10, 60), (10 ** rng.uniform(0, 11, 60)).astype(int)
    extents = START + np.column_stack([firsts, firsts + lengths])
    journal.record([(str(i), Batch(1, 0, readings(two))) for i, two in enumerate(extents)])
    for start in START + rng.integers(0, 10**10, 20):
        stop = start + 10**8
        expected = np.flatnonzero((extents[:, 1] >= start) & (extents[:, 0] < stop))
        assert [int(n) for n, _ in history.batches(int(start), int(stop))] == expected.tolist()


def test_resuming_drops_the_scores_since_the_checkpoint_and_returns_their_reports(journal, history):
    journal.record([("a", batch(0, 5))])
    kept = write_scores(journal, seconds(0, 5), 1)
    journal.record([("a", batch(5, 9))])
    journal.save(Results([noise("a", seconds(5, 9), np.random.default_rng(1))]), None)
    tidy(journal, DAY)
    assert [(node, one.first, one.end) for node, one in journal.resume()[1]] == [("a", 5, 9)]
    assert_same_scores(history.scores(), kept)


def test_packing_keeps_every_score_in_fewer_rows(journal, history):
    written = write_scores(journal, seconds(0, 3600), 40)
    tidy(journal, 30 * MINUTE)
    assert count(history, schema.scores) == 80
    tidy(journal, 2 * HOUR)
    assert [count(history, t) for t in (schema.scores, schema.archive, schema.rollups)] == [0, 2, 2]
    assert_same_scores(history.scores(), written)


@pytest.mark.parametrize("age", [0, 2 * HOUR, 20 * DAY], ids=["fresh", "packed", "expired"])
@pytest.mark.parametrize("points", [20, 600])
def test_a_trend_keeps_the_extremes_at_any_age(journal, history, age, points):
    written = write_scores(journal, seconds(0, 40_000), 8)
    tidy(journal, age)
    (trend,) = history.trend("a", START, START + 40_000 * SECOND, points)
    whole = np.concatenate([block.rows for block in written if block.node == "a"])
    assert points / 2 <= len(trend.rows) <= points
    assert (np.diff(trend.rows["time"]) > 0).all()
    real = whole[whole["time"].searchsorted(trend.rows["time"])]
    for name in whole.dtype.names:
        kept = trend.rows[name]
        np.testing.assert_array_equal(np.nanmax(kept, axis=0), whole[name].max(axis=0))
        np.testing.assert_array_equal(np.nanmin(kept, axis=0), whole[name].min(axis=0))
        np.testing.assert_array_equal(kept[~np.isnan(kept)], real[name][~np.isnan(kept)])


def test_a_short_trend_is_the_scores_themselves(journal, history):
    written = write_scores(journal, seconds(0, 1000), 1, nodes="a")
    tidy(journal, 2 * HOUR)
    (trend,) = history.trend("a", START + 100 * SECOND, START + 200 * SECOND)
    assert trend.rows.tobytes() == written[0].rows[100:200].tobytes()
    assert history.trend("nobody", START, START + DAY) == []


def test_expiry_spares_what_training_needs(journal, history, monkeypatch):
    monkeypatch.setattr(upkeep, "TRAINING_REPORTS", 15)
    journal.record([("a", batch(0, 10))])
    journal.record([("a", batch(first, first + 10, bundle="b")) for first in (10, 20, 30, 40)])
    write_scores(journal, seconds(0, 50), 1)
    tidy(journal, 13 * DAY)
    assert stored(history) == list(range(50))
    assert len(list(history.scores())) == 2
    tidy(journal, 15 * DAY)
    assert stored(history) == [*range(10), *range(30, 50)]
    assert (list(history.scores()), count(history, schema.rollups)) == ([], 2)
    tidy(journal, 366 * DAY)
    assert count(history, schema.rollups) == 0
    assert stored(history) == [*range(10), *range(30, 50)]


def test_the_size_cap_drops_the_oldest_first(journal, history, monkeypatch):
    monkeypatch.setattr(upkeep, "TRAINING_REPORTS", 0)
    began = journal.clock()
    for day in range(10):
        monkeypatch.setattr(journal, "clock", lambda day=day: began + day * DAY)
        journal.record([("a", batch(1000 * day, 1000 * (day + 1), bundle="b"))])
    journal.save(Results(), SiteState())
    limit(journal, max_size=history.overview().size * 45 // 100)
    tidy(journal, 0)
    assert stored(history) == list(range(6000, 10_000))
    (size,) = history.rows(select(func.sum(schema.batches.c.size)))
    assert history.overview().size == size[0]


def test_a_cap_that_cannot_be_met_is_said_once(journal, history, caplog):
    journal.record([("a", batch(0, 100))])
    journal.save(Results(), SiteState())
    limit(journal, max_size=10)
    keeper = Upkeep(journal)
    assert not any(keeper.step(journal.clock()) for _ in range(3))
    assert caplog.text.count("over its size limit") == 1
    assert len(stored(history)) == 100


def test_a_leap_of_the_gateways_clock_ages_nothing(store, monkeypatch):
    with closing(Journal(store, "home")) as journal:
        journal.report_in({}, {}, alive=True)
        before = journal.clock()
    monkeypatch.setattr(journal_module, "wall_clock", lambda: before + 400 * DAY)
    with closing(Journal(store, "home")) as journal:
        assert abs(journal.clock() - before) < HOUR


def test_a_newer_store_is_refused(store):
    with store.begin() as db:
        db.execute(schema.version.update().values(format=schema.FORMAT + 1))
    with pytest.raises(OddmoteError, match=rf"has format {schema.FORMAT + 1}.*upgrade oddmote"):
        open_store(place_of(store), create=True)
