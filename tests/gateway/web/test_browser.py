"""The dashboard in Chromium. The `page` fixture fails a test on any error in the console."""

import re
import subprocess
from urllib.parse import quote

import numpy as np
from playwright.sync_api import expect
from screens import drawn

from harness import free_port, json_lines, listens, wait_for
from oddmote.core.messages import NodeStatus
from oddmote.core.reports import records
from oddmote.core.times import HOUR, MINUTE
from oddmote.gateway.results import Scores, score_record
from oddmote.gateway.store.journal import wall_clock
from oddmote.training.faults import Fault, inject
from stored import ODD, START, ask, incident, on_sqlite, put


def test_from_a_live_fault_to_accept_as_normal(
    plant, bundle_path, mosquitto, listener, processes, webhook, page, tmp_path
):
    start = plant[1].start
    fault = Fault("offset", "room-2", "temperature", start + 4 * HOUR, start + 9 * HOUR, 5.0)
    recording = inject(plant[1], [fault], np.random.default_rng(0))
    common, port = ["--broker", mosquitto.url, "--bundle", bundle_path], free_port()
    outlets = ["--http", f"127.0.0.1:{port}", "--alert", webhook.url, "--grace", "600"]
    gateway = processes.oddmote("gateway", *common, "--state", tmp_path / "gateway", *outlets)
    nodes = {
        name: processes.oddmote(
            *("node", *common, "--id", name, "--state", tmp_path / name, "--source", "stdin"),
            stdin=subprocess.PIPE,
        )
        for name in recording.tracks
    }

    def play(first, last):
        for name, track in recording.between(
            start + first * HOUR, start + last * HOUR
        ).tracks.items():
            nodes[name].stdin.write(json_lines(track).encode())
            nodes[name].stdin.flush()

    wait_for(lambda: listens(port), "the dashboard")
    url = f"http://127.0.0.1:{port}/"
    page.goto(url)
    play(0, 4)  # the GTN names nothing until its window is full
    expect(page.locator("#summary")).to_contain_text("5 ok")
    expect(page.locator("h1")).to_have_text("No open incidents")

    play(4, 5)
    expect(page.locator("#network a.alarm")).to_contain_text("room-2")
    page.get_by_role("link", name="The temperature on room-2").click()
    expect(page.locator("#naming p").first).to_contain_text("It jumped further")
    page.get_by_text("What that model looked at").click()
    expect(page.locator("#naming progress").first).to_be_visible()
    lines = {line["name"]: line for line in drawn(page)}
    assert 4 < lines["actual"]["y"][-1] - lines["expected"]["y"][-1] < 6
    assert any(name.startswith("room-") for name in lines)
    wait_for(lambda: webhook.alerts, "an alert of the opening")

    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("h1")).to_contain_text("acknowledged")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Accept as normal").click()
    expect(page.locator("h1")).to_contain_text("closed")

    play(5, 7)  # still five degrees up
    wait_for(
        lambda: ask(f"{url}api/scores?node=room-2").json[0]["time"][-1][11:] >= "06:50", "scores"
    )
    page.goto(url)
    expect(page.locator("h1")).to_have_text("No open incidents")
    wait_for(lambda: "Accepted as normal" in webhook.alerts[-1]["message"], "an alert of the end")

    page.goto("about:blank")
    gateway.kill()
    wait_for(lambda: listener.json("gateway/status")[-1]["state"] == "offline", "the will")
    assert "s3cr3t" not in gateway.log.read_text()


@on_sqlite
def test_odd_names_stay_text_through_every_page_and_action(store, url, page):
    times = START + MINUTE * np.arange(-60, 60)
    rows = records(score_record(1), times, 0.1, 0.2, 0.3, 25, 21.5)
    nodes = {ODD: (wall_clock(), NodeStatus("ok", ODD, warnings=(ODD,)))}
    put(store, "other")
    put(
        store, ODD, incident("a", ODD, channel=ODD), nodes=nodes, scores=[Scores(ODD, (ODD,), rows)]
    )
    page.goto(url)
    page.get_by_role("link", name=ODD).click()
    page.locator("#incidents a").click()
    expect(page.locator(".plot .annotation-text").first).to_have_text(ODD)

    page.get_by_label("A note").fill(ODD)
    page.get_by_label("It really was").select_option("drift")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".note")).to_have_text(f"Note: {ODD}")
    expect(page.locator(".lead")).to_contain_text(f"The {ODD} on {ODD} drifted")
    page.get_by_role("button", name="Mark false").click()
    expect(page.locator("h1")).to_contain_text("marked false")
    page.get_by_role("button", name="Mute its node").click()
    expect(page.get_by_role("button", name="Unmute")).to_be_visible()
    assert page.locator("img").count() == 0

    page.locator("#evidence a").click()
    expect(page.locator("h1")).to_have_text(f"{ODD} muted")
    assert drawn(page)[0]["x"][0] == "2027-01-03T23:00:00.000"
    page.get_by_role("link", name="Hour").click()
    page.wait_for_url(re.compile("last=1h"))
    assert drawn(page)[0]["x"][0] == "2027-01-04T00:00:00.000"  # whatever the browser's time zone
    page.get_by_role("button", name="Unmute").click()
    expect(page.locator("h1")).to_have_text(f"{ODD} alarm")
    assert ask(f"{url}api/incidents/a?site={quote(ODD)}").json["note"] == ODD


@on_sqlite
def test_a_thousand_nodes_fit_a_phone(store, url, page):
    names = [f"pump-{number}" for number in range(1000)]
    incidents = [incident(f"i{n}", names[n], closed=n >= 60, at=START + n) for n in range(1000)]
    put(store, "s", *incidents, nodes=names)
    page.set_viewport_size({"width": 360, "height": 740})
    for path in ("incidents", "incident?id=i1", "node?name=pump-1", ""):
        assert len(page.goto(url + path).body()) < 300_000
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#network circle")).to_have_count(1000)
    page.get_by_label("Find a node").fill("p-99")
    page.keyboard.press("Enter")
    expect(page.locator("#table a")).to_have_text([names[99], *names[990:]])
