"""The message readers, and that whatever they let through is safe to store and to score."""

import zlib
from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddmote.core.errors import InputError
from oddmote.core.messages import MAX_REPORTS, Batch, NodeStatus, from_json, to_json
from oddmote.core.reports import FLAG, MISFIT, Reports, frame_record, reading_record, records
from oddmote.core.snapshot import freeze, thaw
from oddmote.core.times import EARLIEST, LATEST, MINUTE
from oddmote.gateway.site import Site, SiteState
from traffic import START, batch, mutated, reports_of, score_table


def test_a_mutated_batch_is_refused_or_reads_back_the_same():
    rng, payload, read = np.random.default_rng(0), batch(0, 3, bundle="b").encode(), []
    for _ in range(10_000):
        with suppress(InputError):
            read.append(Batch.decode(mutated(payload, rng)))
    assert 1000 < len(read) < 9000
    for stored in (one.since(one.end - 1).encode() for one in read):
        assert Batch.decode(stored).encode() == stored


def test_a_mutated_heartbeat_is_refused_or_reads_back_the_same():
    rng, payload = np.random.default_rng(0), to_json(NodeStatus("ok", "b", 1, 2, 3, 4, ("hot",)))
    read = []
    for _ in range(10_000):
        with suppress(InputError):
            read.append(from_json(mutated(payload, rng), NodeStatus))
    assert read
    assert all(from_json(to_json(status), NodeStatus) == status for status in read)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda r: r.frames["score"].fill(np.nan), "not finite"),
        (lambda r: r.frames["time"].fill(2**62), "years 1 to 9999"),
        (lambda r: r.readings["row"].fill(3), "belongs to no frame"),
        (lambda r: replace(r, channels=("t", "u")), "multiple of element size"),
        (lambda r: replace(r, channels=("t", "t"), readings=r.readings[:0], bundle=""), "one name"),
        (lambda r: batch(0, MAX_REPORTS + 1).reports, "65,537 reports"),
    ],
)
def test_a_refusal_names_its_cause(spoil, words):
    reports = batch(0, 3, bundle="b").reports
    with pytest.raises(InputError, match=words):
        Batch.decode(Batch(1, 0, spoil(reports) or reports).encode())


def wide_batch(values):
    times, names = batch(0, len(values)).reports.times, tuple(f"c{i}" for i in range(100))
    readings = records(reading_record(100), np.arange(len(values)), times, values)
    return Batch(1, 0, replace(batch(0, len(values)).reports, channels=names, readings=readings))


@pytest.mark.parametrize("spread", [0, 1])
def test_a_wide_batch_is_deflated_and_loses_nothing(spread):
    values = np.random.default_rng(0).normal(20, spread, (50, 100)).round(1)
    payload = wide_batch(values).encode()
    version, content = msgspec.msgpack.decode(payload)
    assert version == 2
    assert len(payload) < values.nbytes / 3
    for message in (payload, zlib.decompress(content)):
        np.testing.assert_array_equal(Batch.decode(message).reports.readings["values"], values)


def test_a_deflated_batch_is_refused_when_damaged_or_too_dense():
    rng, payload = np.random.default_rng(0), wide_batch(np.zeros((50, 100))).encode()
    for _ in range(1000):
        with suppress(InputError):
            assert not Batch.decode(mutated(payload, rng)).reports.readings["values"].any()
    unpadded = zlib.compress(zlib.decompress(msgspec.msgpack.decode(payload)[1]))
    with pytest.raises(InputError, match="inflates to more than"):
        Batch.decode(msgspec.msgpack.encode([2, unpadded]))
    with pytest.raises(InputError, match=r"format 3.*upgrade oddmote"):
        Batch.decode(msgspec.msgpack.encode([3, unpadded]))


def strange_reports(rng, bundle):
    """Well formed, but with any shape, time and value."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def numbers(limit, *shape):
        return rng.choice([0, 1, -1, 20, limit, -limit, 1e-30], shape)

    own = tuple(channel.name for channel in bundle.manifest.nodes[0].channels)
    channels = pick(own, own, own, (), own[::-1], (*own, "\0"), ("x",))
    count, code = pick(1, 2, 40), pick(*[bundle.manifest.nodes[0].code_size] * 4, 0, 7)
    times = pick(*[START] * 5, EARLIEST, LATEST) + MINUTE * rng.integers(-60, 60) * pick(
        1, 1, 10**5
    )
    times = (times + np.arange(count) * pick(MINUTE, MINUTE, 0, -MINUTE, 1)).clip(EARLIEST, LATEST)
    rows = pick(*[np.arange(count)] * 3, np.arange(0), rng.integers(count, size=count))
    some = rng.integers(count, size=pick(0, 0, 1, 60))
    named = rng.integers(pick(1, 3, 3, 65_536), size=len(some))
    values = np.where(
        rng.random() < 0.2, pick(np.nan, np.inf), numbers(1e308, len(rows), len(channels))
    )
    return Reports(
        pick(*[bundle.id] * 4, "", "other"),
        pick(MINUTE, MINUTE, 0, 1, LATEST),
        channels,
        records(frame_record(code), times, *numbers(3e38, 2, count), numbers(3e38, count, code)),
        records(FLAG, some, named, rng.integers(1, 4, len(some))),
        records(MISFIT, some[:3], named[:3], pick(1, np.nan), pick(1, np.inf)),
        records(reading_record(len(channels)), rows, times[rows], values),
    )


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32))
def test_no_accepted_batch_breaks_a_site(bundle, seed):
    rng, site, now = np.random.default_rng(seed), Site(bundle, grace=5), 0
    sent, scores = 0, []
    for _ in range(25):
        node = str(rng.choice(["room-1", "room-1", "room-2", "stranger"]))
        with suppress(InputError):
            reports = Batch.decode(Batch(1, 0, strange_reports(rng, bundle)).encode()).reports
            sent += len(reports) - len(site.receive(node, reports, now) or ())
        results = site.advance(now := now + rng.choice([0, 1, 100]))
        scores += results.scores
        for incident in results.incidents.values():
            assert from_json(to_json(incident), type(incident)).id == incident.id
    site = Site(bundle, thaw(freeze(site.state), SiteState))
    assert sum(len(block.rows) for block in scores + site.close(2 * LATEST).scores) == sent


def test_one_nodes_nonsense_leaves_the_others_scores_finite(plant, bundle):
    rng, site = np.random.default_rng(0), Site(bundle)
    reports = reports_of(plant[1].split(plant[1].start + 200 * MINUTE)[0], bundle)
    wild = reports["room-1"]
    wild.readings["values"][50:100] = rng.choice([1e308, -1e308, np.inf, np.nan, 0], (50, 3))
    wild.frames["score"][50:100] = wild.frames["residual"][50:100] = 3e38
    for node, own in reports.items():
        site.receive(node, Batch.decode(Batch(1, 0, own).encode()).reports, 0)
    scores = score_table(site.close().scores)
    assert all(np.isfinite(scores[node]).all() for node in reports if node != "room-1")
