"""What the gateway makes of bad messages, strange nodes and wrong clocks."""

from dataclasses import replace

import pytest

from oddmote.core.messages import MAX_MESSAGE, Batch, NodeStatus, to_json
from oddmote.core.times import DAY, HOUR
from oddmote.gateway.ingest import alignment, roster
from oddmote.gateway.runtime import checkpoints as scoring
from oddmote.gateway.store.journal import wall_clock
from oddmote.gateway.store.requests import forget
from traffic import batch, readings, seconds

on_sqlite = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


def warnings(rig, node):
    return " ".join(rig.history.nodes()[node][1].warnings)


def stored(rig):
    return sum(len(one.reports) for _, one in rig.history.batches())


def test_bad_messages_are_counted_and_later_ones_handled(rig):
    good = batch(0, 3)
    nul = replace(good, reports=replace(batch(0, 3, bundle="b").reports, bundle="a\0"))
    newer = good.encode()[:1] + b"\x03" + good.encode()[2:]
    reports = [b"", b"\xc1", b"\x91" * 10**5, good.encode()[:-1], bytes(MAX_MESSAGE + 1)]
    reports += [nul.encode(), replace(good, first=1 << 62).encode(), newer]
    statuses = [b"{", b"[" * 10**5, b'{"state": "ok", "backlog": NaN}', b'{"state": "\xff"}']
    rig.start()
    rig.deliver("a", good)
    for payload in statuses:
        rig.say("a", payload, "status")
    for payload in reports:
        rig.say("a", payload)
    rig.link.send(f"{rig.topics.root}/nodes/%61/reports", good.encode())
    rig.deliver("a", batch(3, 5))
    rig.stop()
    assert rig.history.overview().counters["refused"] == len(reports) + len(statuses) + 1
    assert "format 3" in warnings(rig, "a")
    assert "upgrade oddmote" in warnings(rig, "a")
    assert stored(rig) == 5


@on_sqlite
def test_endless_new_nodes_are_refused_but_not_the_bundles(rig, bundle, story, monkeypatch, caplog):
    monkeypatch.setattr(roster, "MAX_STRANGERS", 20)
    rig.start(bundle)
    for number in range(300):
        rig.say(f"n{number}", batch(0, 1).encode())
    rig.deliver("room-1", Batch(1, 0, story.reports["room-1"]))
    rig.stop()
    assert len(rig.history.nodes()) == 21
    assert rig.history.overview().counters["refused"] == 280
    assert caplog.text.count("refused message") == 9


@on_sqlite
def test_a_flood_from_one_node_waits_for_the_rest(rig, bundle, story, monkeypatch):
    monkeypatch.setattr(alignment, "MAX_WAITING", 20_000)
    flood, rest = (Batch(1, n, story.reports["room-1"].between(n, n + 360)) for n in (0, 360))
    rig.start(bundle)
    rig.deliver("room-1", flood)
    rig.say("room-1", rest.encode())
    for node in ("room-2", "room-3", "room-4", "room-5"):
        rig.deliver(node, Batch(1, 0, story.reports[node].between(0, 360)))
    assert not rig.acknowledged("room-1", rest)
    rig.deliver("room-1", rest)
    assert rig.gateway.roster.counters["deferred"] == 1


@on_sqlite
def test_twins_are_named_and_both_stored(rig):
    rig.start()
    for boot in (1, 2, 1):
        rig.say("a", to_json(NodeStatus("learning", boot=boot)), "status")
        rig.deliver("a", batch(0, 5, boot))
    rig.stop()
    assert "two running nodes have this id" in warnings(rig, "a")
    assert stored(rig) == 10


@on_sqlite
@pytest.mark.parametrize(("step", "words"), [(-HOUR, "went back"), (14 * DAY, "14 days ahead")])
def test_a_clock_step_is_a_warning_and_loses_no_row(rig, step, words):
    rig.start()
    rig.deliver("a", batch(0, 10))
    rig.say("a", to_json(NodeStatus("learning", clock=wall_clock() + step)), "status")
    rig.deliver("a", Batch(1, 10, readings(seconds(10, 20) + step)))
    rig.stop()
    assert words in warnings(rig, "a")
    assert (stored(rig), rig.incidents()) == (20, {})
    assert sum(len(block.rows) for block in rig.history.scores()) == 20


def test_a_forgotten_node_stays_so_until_it_reports(rig, bundle, story, monkeypatch):
    monkeypatch.setattr(scoring, "SAVE_EVERY", 0)

    def hour(number, nodes):
        for node in nodes:
            reports = story.reports[node].between(60 * number, 60 * number + 60)
            rig.deliver(node, Batch(1, 60 * number, reports))
        rig.gateway.finish(int(reports.times[-1]) + bundle.manifest.tick // 2)
        rig.gateway.poll(0)

    def offline():
        return [bool(one.closed) for one in rig.incidents().values() if one.kind == "offline"]

    others = ["room-1", "room-2", "room-3", "room-4"]
    rig.start(bundle)
    hour(0, [*others, "room-5"])
    hour(1, others)
    assert offline() == [False]
    forget(rig.history, ["room-5"])
    hour(2, others)
    rig.crash()
    rig.start(bundle)
    hour(3, others)
    assert (offline(), sorted(rig.history.nodes())) == ([True], others)
    hour(4, [*others, "room-5"])
    hour(5, others)
    assert (offline(), rig.history.forgotten()) == ([True, False], set())
    assert "room-5" in rig.history.nodes()
