"""The overview and the actions, from the command line."""

import json

from click.testing import CliRunner

from oddmote.cli.main import main
from oddmote.core.messages import NodeStatus
from oddmote.gateway.store.feedback import Change, judge, verdict
from oddmote.gateway.store.journal import wall_clock
from stored import incident, on_sqlite, put


def run(folder, *args, status=0):
    done = CliRunner().invoke(
        main, [*args, "--state", str(folder / "state")], catch_exceptions=False
    )
    assert done.exit_code == status, done.output
    return done.output


@on_sqlite
def test_status_says_what_is_wrong_and_obeys_no_escape_code(store, tmp_path):
    status = NodeStatus("ok", "b1", backlog=1200, warnings=("\x1b[2Jhot",))
    put(store, "s", incident("a", "n2"), nodes={"n1": (wall_clock(), status)} | {"n2": (1, status)})
    text = run(tmp_path, "status")
    assert (
        "The temperature on n2 shifted on 4 Jan 2027 at 00:00 UTC: it read 25 °C where 21.5 °C "
        "was expected, while its neighbours stayed steady."
    ) in text
    assert "Nodes: 1 alarm, 1 ok\n  Silent: n2. Check the power" in text
    assert "Nothing is recorded yet" in text
    assert text.splitlines()[-1].split()[-4:] == ["1,200", "0", "b1", "[2Jhot"]


@on_sqlite
def test_actions_change_only_what_they_name(store, tmp_path):
    history = put(store, "s", incident("a", "n1"), nodes=["n1"])
    judge(history, "a", Change(false=True))
    assert "(open, major, acknowledged, marked false)" in run(
        tmp_path, "incident", "a", "--acknowledge"
    )
    run(tmp_path, "incident", "a", "--real", "--kind", "drift", "--accept", "--note", "moved")
    assert "drifted" in run(tmp_path, "incident", "a")
    one = verdict(history, "a")
    assert (one.acknowledged, one.false, one.note) == (True, False, "moved")
    assert history.acceptances() == ["a"]
    assert "took back the acknowledgement" in run(tmp_path, "incident", "a", "--unacknowledge")
    assert "no incident 'b'" in run(tmp_path, "incident", "b", status=2)


@on_sqlite
def test_mute_and_unmute(store, tmp_path):
    def state():
        return json.loads(run(tmp_path, "status", "--json"))["nodes"][0]["state"]

    put(store, "s", nodes=["n1"])
    assert "one of --for" in run(tmp_path, "mute", "n1", status=2)
    assert "future" in run(tmp_path, "mute", "--until", "2001-01-01T12:00", status=2)
    run(tmp_path, "mute", "n1", "--for", "2h")
    assert state() == "muted"
    run(tmp_path, "mute", "--for", "1h")
    run(tmp_path, "mute", "--off")
    assert state() == "muted"
    run(tmp_path, "mute", "n1", "--off")
    assert state() == "ok"
