"""What the gateway stores of its cover and its budget, and what people then see."""

from contextlib import closing

from oddmote.core.messages import Batch
from oddmote.core.times import HOUR, to_datetime
from oddmote.gateway.display.overview import survey
from oddmote.gateway.display.terminal import site_lines
from oddmote.gateway.incidents.cover import Cover
from oddmote.gateway.runtime import checkpoints
from oddmote.gateway.store import History, Journal
from oddmote.gateway.store.cover import CoverRecorder, stored_cover
from oddmote.gateway.store.journal import wall_clock
from oddmote.gateway.store.requests import set_budget
from stored import cover, incident, on_sqlite, put
from traffic import batch

CLOCK, DEAD = Cover("", "partial", "wrong clock"), Cover("t", "none", "accepted as dead")


def test_cover_keeps_its_start_through_changes_and_restarts(store):
    history = History(store, "farm")

    def since():
        return {one.reason: one.since for one in stored_cover(history).get("a", ())}

    with closing(Journal(store, "farm")) as journal:
        recorder = CoverRecorder(journal, history)
        recorder.record({"a": [CLOCK]}, "a", HOUR)
        recorder.record({"a": [CLOCK, DEAD]}, "a", 2 * HOUR)
        both = {CLOCK.reason: to_datetime(HOUR), DEAD.reason: to_datetime(2 * HOUR)}
        assert since() == both
        recorder = CoverRecorder(journal, history)
        recorder.record({"a": [DEAD]}, "", 3 * HOUR)
        assert since() == both, "a restarted site knows nothing of a clock until its node reports"
        recorder.record({}, "a", 4 * HOUR)
        assert since() == {}


@on_sqlite
def test_a_node_is_not_ok_with_an_unwatched_channel_and_is_ok_once_it_has_left(store):
    event = incident("e", "left", "still", left=("left",))
    history = put(store, "farm", event, nodes=["left", "still", "dead", "new", "partly"])
    cover(history, dead=[DEAD], new=[Cover("t", "none", "learning")], partly=[CLOCK])
    view = survey(history, wall_clock())
    assert {node.node: node.state for node in view.nodes} == {
        "still": "alarm",
        "dead": "unwatched",
        "new": "learning",
        "left": "ok",
        "partly": "ok",
    }
    assert "t: not watched (accepted as dead) since" in "\n".join(site_lines(view, wall_clock()))


@on_sqlite
def test_a_running_gateway_stores_cover_and_follows_the_budget(rig, bundle, story, monkeypatch):
    monkeypatch.setattr(checkpoints, "SAVE_EVERY", 0)
    rig.start(bundle)
    for node, reports in story.reports.items():
        rig.deliver(node, Batch(1, 0, reports.between(0, 30)))
    stranger = batch(0, 1)
    stranger.reports.frames["time"] = story.reports["room-1"].times[30]
    rig.deliver("stranger", stranger)
    rig.gateway.finish(int(story.reports["room-1"].times[32]))
    rig.run_until(lambda: "stranger" in stored_cover(rig.history))
    (new,) = stored_cover(rig.history)["stranger"]
    assert (new.channel, new.extent, new.reason) == ("t", "none", "learning")

    def limits():
        minor = rig.gateway.site.watch.limits.minor
        return minor[minor < float("inf")].sum()

    trained = limits()
    set_budget(rig.history, 5)
    rig.run_until(lambda: limits() < trained)
    lowered = limits()
    rig.crash()
    rig.start(bundle)
    assert (limits(), rig.gateway.site.watch.state.budget) == (lowered, 5)
    set_budget(rig.history, None)
    rig.run_until(lambda: limits() > lowered)
