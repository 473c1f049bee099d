import csv
import io
import re
from urllib.parse import urlencode

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from oddmote.core.messages import NodeStatus
from oddmote.core.reports import records
from oddmote.core.times import HOUR, MINUTE, SECOND, to_datetime
from oddmote.gateway.incidents.cover import Cover
from oddmote.gateway.results import Scores, score_record
from oddmote.gateway.store.feedback import verdicts
from oddmote.gateway.store.journal import wall_clock
from stored import ODD, START, ask, cover, incident, on_sqlite, put


def states(url):
    return {node["node"]: node["state"] for node in ask(f"{url}api/site").json["nodes"]}


def test_each_state_of_a_node_with_the_urgent_first(store, url):
    now, well = wall_clock(), NodeStatus("ok")
    nodes = {
        "n10": (now, well),
        "n9": (now, well),
        "full": (
            now,
            NodeStatus("ok", "b1", backlog=40, dropped=3, warnings=("the disk is full",)),
        ),
        "new": (now, NodeStatus("learning")),
        "silent": (now - 5 * MINUTE, well),
        "stopped": (now, NodeStatus("stopped")),
        "wrong": (now, well),
        "mended": (now, well),
        "serviced": (now, well),
    }
    told = incident("a", "wrong"), incident("b", "mended", closed=True), incident("c", "serviced")
    put(store, "s", *told, nodes=nodes)
    assert ask(f"{url}api/mutes", {"nodes": ["serviced"], "for": "1h"}).status == 200
    assert list(states(url).items()) == [
        ("wrong", "alarm"),
        ("silent", "offline"),
        ("stopped", "offline"),
        ("new", "learning"),
        ("serviced", "muted"),
        *((node, "ok") for node in ("full", "mended", "n9", "n10")),
    ]
    text = ask(url).text
    assert "the disk is full" in text
    assert "3 of its reports were dropped" in text


def test_a_node_of_the_bundle_that_never_reported_is_offline(store, url, bundle):
    put(store, "s", nodes=["room-1"], bundle=bundle)
    assert states(url) == {"room-1": "ok"} | {f"room-{n}": "offline" for n in range(2, 6)}


def test_a_node_has_a_page_if_it_is_known_and_others_a_suggestion(store, url, bundle):
    put(store, "s", nodes=["garage"], bundle=bundle)
    for name, state in {"garage": "ok", "room-2": "offline"}.items():
        assert f'{name} <span class="badge {state}">' in ask(f"{url}node?name={name}").text
    for name in ("garag", "garage%00"):
        assert "Did you mean 'garage'" in ask(f"{url}node?name={name}").json["error"]


def test_pages_of_incidents_list_each_once_and_the_newest_first(store, url):
    put(store, "s", *(incident(f"i{i}", "n1", at=START + i * HOUR) for i in range(150)))
    pages = [ask(f"{url}incidents?page={page}").text for page in (1, 2, 3, 4)]
    assert re.findall(r"id=i(\d+)", "".join(pages)) == [str(i) for i in range(149, -1, -1)]
    assert [">Next<" in page for page in pages] == [True, True, False, False]


def test_verdicts_build_up_in_the_store(store, url):
    put(store, "s", incident("a", "n1"), nodes=["n1"])
    for change in ({"acknowledged": True}, {"false": True}, {"kind": "drift", "note": "loose"}):
        assert ask(f"{url}api/incidents/a", change).status == 200
    history = put(store, "s", incident("a", "n1", "n2"))  # the gateway writes it again
    assert history.acceptances() == []
    assert ask(f"{url}api/incidents/a", {"accepted": True, "false": False}).json["accepted"]

    (one,) = verdicts(history)
    said = one.acknowledged, one.false, one.accepted, one.kind, one.note
    assert said == (True, False, True, "drift", "loose")
    changes = [action["change"] for action in ask(f"{url}api/incidents/a/actions").json]
    assert changes[1:3] == [{"false": True}, {"kind": "drift", "note": "loose"}]
    assert history.acceptances() == ["a"]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("api/incidents/nope", {"false": True}, 404, "no incident 'nope'"),
        ("api/incidents/a", {"kind": "drfit"}, 400, "Did you mean 'drift'"),
        ("api/incidents/a", {"flase": True}, 400, "flase"),
        ("api/incidents/a", {"note": "x" * 2001}, 400, "2,000"),
        ("api/incidents/a", {"accepted": True}, 400, "closed"),
        ("api/mutes", {"nodes": ["n2"], "for": "1h"}, 404, "no node 'n2'"),
        ("api/mutes", {"until": "2001-01-01T00:00:00Z"}, 400, "future"),
        ("api/mutes", {"for": "soon"}, 400, "not a duration"),
        ("api/mutes", {}, 400, "either"),
        ("api/site?site=t", None, 404, "no site 't'"),
        ("api/incidents?limit=many", None, 400, "limit"),
        ("api/scores?node=n1&since=yesterday", None, 400, "not a time"),
        ("node", None, 400, "name"),
    ],
)
@on_sqlite
def test_bad_requests_name_their_cause(store, url, path, body, status, cause):
    history = put(store, "s", incident("a", "n1", closed=True), nodes=["n1"])
    before, reply = verdicts(history), ask(url + path, body)
    assert reply.status == status
    assert cause in reply.json["error"]
    assert verdicts(history) == before


def test_a_mute_until_a_time_and_its_end(store, url):
    put(store, "s", nodes=["n1", "n2"])
    until = to_datetime(wall_clock() + HOUR).isoformat().replace("+00:00", "Z")
    assert ask(f"{url}api/mutes", {"until": until}).json["until"] == until
    assert states(url) == {"n1": "muted", "n2": "muted"}
    ask(f"{url}api/mutes", {"until": None})
    assert states(url) == {"n1": "ok", "n2": "ok"}


def test_sites_are_kept_apart(store, url):
    put(store, "north", incident("a", "n1"), nodes=["n1"])
    put(store, "south", incident("a", "n1"), incident("b", "n1", closed=True), alive=False)
    ask(f"{url}api/incidents/a?site=south", {"false": True})
    assert not ask(f"{url}api/incidents/a?site=north").json["false"]
    assert [v["false"] for v in ask(f"{url}api/incidents?site=south&open=true").json] == [True]
    listed = [
        (one["site"], one["gateway"], one["incidents"]) for one in ask(f"{url}api/sites").json
    ]
    assert listed == [("north", "online", 1), ("south", "offline", 1)]
    assert "?site=NAME" in ask(f"{url}api/site").json["error"]
    assert "?site=south" in ask(url).text


def test_scores_end_at_the_latest_report_and_keep_a_spike(store, url):
    times, values = START + SECOND * np.arange(7200), np.full((7200, 1), 21.0)
    values[[100, 5000]] = [[99.0], [35.0]]
    rows = records(score_record(1), times, 0, np.nan, 0, values, 21)
    put(store, "s", nodes=[ODD], scores=[Scores(ODD, ("t",), rows)])
    (block,) = ask(f"{url}api/scores?{urlencode({'node': ODD, 'last': '1h', 'points': 50})}").json
    assert len(block["time"]) <= 50
    assert (block["time"][0], block["time"][-1]) == ("2027-01-04T01:00:00Z", "2027-01-04T01:59:59Z")
    assert max(block["actual"]) == [35.0]
    assert set(block["network_score"]) == {None}


def test_names_and_notes_stay_text_in_csv_and_metrics(store, url):
    status = NodeStatus("ok", backlog=12)
    put(store, ODD, incident("a", ODD, channel=ODD), nodes={ODD: (wall_clock(), status)})
    ask(f"{url}api/incidents/a", {"note": "@SUM(A1)\nmore"})
    (row,) = csv.DictReader(io.StringIO(ask(f"{url}api/incidents.csv").text))
    assert (row["nodes"], row["channels"], row["note"]) == (f"'{ODD}", f"'{ODD}", "'@SUM(A1)\nmore")

    families = text_string_to_metric_families(ask(f"{url}metrics").text)
    samples = {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}
    assert samples["oddmote_node_backlog_reports", ODD, ODD] == 12
    assert samples["oddmote_nodes", ODD, "alarm"] == samples["oddmote_gateway_up", ODD] == 1
    assert samples["oddmote_events_total", ODD, "reports"] == 7


@on_sqlite
def test_cover_and_the_budget_are_in_the_api_the_metrics_and_the_pages(store, url):
    cover(put(store, "s", nodes=["n"]), n=[Cover(ODD, "none", "accepted as dead")])
    assert ask(f"{url}api/budget", {"budget": 0.5}).json == {"budget": 0.5}
    assert [ask(f"{url}api/budget", body).status for body in ({"budget": 0}, {})] == [400, 400]
    site = ask(f"{url}api/site").json
    (node,) = site["nodes"]
    assert (site["budget"], node["state"], node["cover"][0]["channel"]) == (0.5, "unwatched", ODD)
    gap = 'oddmote_node_cover_gaps{extent="none",node="n",reason="accepted as dead",site="s"} 1.0'
    assert gap in ask(f"{url}metrics").text
    for page in (ask(url).text, ask(f"{url}node?name=n").text):
        assert "not watched (accepted as dead)" in page
        assert ODD not in page
    assert ask(f"{url}api/budget", {"budget": None}).json == {"budget": 0.25}


def test_health_follows_the_gateway(store, url):
    put(store, "s")
    assert ask(f"{url}healthz").status == 200
    put(store, "s", alive=False)
    assert ask(f"{url}healthz").status == 503
