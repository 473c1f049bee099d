"""That the pages tell the truth and say what to do, in Chromium."""

import re
import subprocess
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs
from playwright.sync_api import expect
from screens import drawn, points, readings

from harness import free_port, listens, program, wait_for
from oddmote.core.bundle import Bundle, array_bytes, window_file
from oddmote.core.messages import Batch, NodeStatus
from oddmote.core.reports import MISFIT
from oddmote.core.times import DAY, HOUR, MINUTE, SECOND
from oddmote.gateway.incidents.cover import Cover
from oddmote.gateway.results import Results
from oddmote.gateway.site import SiteState
from oddmote.gateway.store import Journal
from oddmote.gateway.store.feedback import Change, judge, verdict
from oddmote.gateway.store.journal import wall_clock
from oddmote.gateway.store.requests import set_timezone
from oddmote.gateway.store.upkeep import Upkeep
from oddmote.gateway.web.server import Address, dashboard
from stored import START, ask, cover, incident, on_sqlite, put
from traffic import readings as reports_of

PASSWORD = "a long password"
DAY_OF_MINUTES = START + MINUTE * np.arange(-720, 720)


def refresh(page):
    """As the page does by itself every two seconds."""
    page.evaluate("refresh()")


def one_incident(store):
    scores = [readings("n1", DAY_OF_MINUTES, temperature=21.5)]
    return put(store, "s", incident("a", "n1"), nodes=["n1"], scores=scores)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def hold(page, pattern):
    """Such requests get no answer. Returns what ends that."""
    held = []
    page.route(pattern, lambda route: held.append(route))

    def release():
        for route in held:
            route.abort()
        page.unroute(pattern)

    return release


def age(store, by):
    """Pack the scores and, past two weeks, leave only their rollups."""
    with closing(Journal(store, "s")) as journal:
        journal.save(Results(), SiteState())
        while Upkeep(journal).step(journal.clock() + by):
            pass


@on_sqlite
def test_every_point_is_a_real_reading_and_a_zoom_fetches_more(store, url, page):
    times = START + MINUTE * np.arange(30 * 1440)
    times = times[(times < START + 5 * DAY) | (times >= START + 5 * DAY + 6 * HOUR)]
    values = 1_235_110 + np.random.default_rng(0).normal(0, 0.01, len(times))
    values[times == (spike := START + 15 * DAY + 10 * HOUR + 37 * MINUTE)] += 1
    real = dict(zip(times.tolist(), values.tolist(), strict=True))
    put(store, "s", nodes=["n"], scores=[readings("n", times, meter=values)])
    age(store, 2 * HOUR)

    def step():
        """Of the line as it is drawn, all of whose points must be real."""
        shown = points(drawn(page)[0])
        assert shown.items() <= real.items()
        assert spike in shown
        return np.median(np.diff(list(shown)))

    page.goto(f"{url}node?name=n&last=30d")
    assert step() > 30 * MINUTE
    line = drawn(page)[0]
    assert line["y"].count(None) == 1
    gap = line["y"].index(None)
    assert "2027-01-08T23:50" < line["x"][gap - 1] < line["x"][gap + 1] < "2027-01-09T06:10"
    expect(page.locator("figcaption")).to_contain_text("of each 108 min")

    box = page.locator(".plot .nsewdrag").first.bounding_box()
    left, middle = box["x"] + box["width"] * 15.25 / 30, box["y"] + box["height"] / 2
    page.mouse.move(left, middle)
    page.mouse.down()
    page.mouse.move(left + box["width"] * 0.4 / 30, middle, steps=3)
    page.mouse.up()
    expect(page.locator("figcaption")).not_to_contain_text("Thinned")
    assert step() == MINUTE

    zoomed = page.evaluate("document.querySelector('.plot').layout.xaxis.range")
    put(store, "s", scores=[readings("n", times[-1:] + MINUTE, meter=1_235_110)])
    age(store, 20 * DAY)
    refresh(page)
    assert page.evaluate("document.querySelector('.plot').layout.xaxis.range") == zoomed
    expect(page.locator("figcaption")).to_contain_text("of each 10 min")
    assert MINUTE < step() < 10 * MINUTE
    assert None not in drawn(page)[0]["y"]

    page.mouse.dblclick(left, middle)
    expect(page.locator("figcaption")).to_contain_text("of each 108 min")


@on_sqlite
def test_a_slow_channel_a_lone_reading_the_blamed_channel_and_every_incident_show(store, url, page):
    minutes = np.arange(len(DAY_OF_MINUTES))
    channels = {
        "slow": np.where(minutes % 30, np.nan, 5),
        "lone": np.where(abs(minutes - 700) < 300, np.nan, 1),
    }
    channels["lone"][700] = 7
    channels |= {f"c{number}": number for number in range(3, 13)}
    starts = DAY_OF_MINUTES[::20].tolist()
    told = [incident(f"i{at}", "n", channel="c12", at=at, closed=True) for at in starts]
    told = [structs.replace(one, closed=one.opened) for one in told]
    put(store, "s", *told, nodes=["n"], scores=[readings("n", DAY_OF_MINUTES, **channels)])
    page.goto(f"{url}node?name=n")
    _, slow, lone, *_ = drawn(page)
    expect(page.locator(".annotation-text").first).to_have_text("c12")
    expect(page.locator("figcaption")).to_contain_text("Not shown: c8, c9 and 2 other channels")
    assert slow["y"] == [5] * 48
    assert [y for y, size in zip(lone["y"], lone["marker"]["size"], strict=True) if size] == [7]
    shades = page.locator(".shapelayer path").evaluate_all(
        "all => all.map(one => one.getAttribute('d'))"
    )
    assert max(one.count("Z") for one in shades) == len(told) == 72


@on_sqlite
def test_a_node_that_sends_only_codes_shows_its_blamed_channel(store, url, page, bundle):
    nodes = tuple(structs.replace(spec, raw=False, code_size=3) for spec in bundle.manifest.nodes)
    windows = {window_file(i): array_bytes(np.zeros((8, 4))) for i in range(len(nodes))}
    coded = Bundle(structs.replace(bundle.manifest, nodes=nodes), bundle._files | windows)
    scores = [readings("room-1", DAY_OF_MINUTES, **{"code 1": 0.5})]
    put(store, "s", incident("a", "room-1"), nodes=["room-1"], scores=scores, bundle=coded)
    number = [one.name for one in nodes[0].channels].index("temperature")
    reports = replace(
        reports_of([START]), bundle=coded.id, misfits=np.array([(0, number, 25, 21.5)], MISFIT)
    )
    reports.frames["score"] = reports.frames["residual"] = 0
    with closing(Journal(store, "s")) as journal:
        journal.record([("room-1", Batch(1, 0, reports))])
    page.goto(f"{url}node?name=room-1")
    assert [points(line) for line in drawn(page)[:2]] == [{START: 21.5}, {START: 25}]
    expect(page.locator(".annotation-text").nth(1)).to_have_text(
        "code 1 (a summary of its channels)"
    )


@on_sqlite
def test_the_pages_say_what_comes_next_in_the_sites_zone(store, url, page, tmp_path):
    now, well = wall_clock(), NodeStatus("learning")
    nodes = {"back": (now, well), "gone": (now - HOUR, well)}
    outage = incident("o", "gone", "back", kind="offline", channel=None)
    outage, door = structs.replace(outage, channels=()), incident("e", "a", "b")
    scores = [readings("back", DAY_OF_MINUTES, level=1_235_110.25, flow=3)]
    history = put(store, "s", outage, door, nodes=nodes, scores=scores)
    with closing(Journal(store, "s")) as journal:
        journal.record([("back", Batch(1, 0, reports_of([START, START + 3 * DAY])))])
    cover(history, back=[Cover("flow", "partial", "no model yet")])
    judge(history, "e", Change(kind="drift"))
    set_timezone(history, "America/New_York")

    page.goto(url)
    steps = page.locator("#steps")
    expect(steps).to_contain_text("spans 3 days, from 3 Jan 2027 at 19:00 EST")
    expect(steps).to_contain_text("In 4 days, train")
    expect(steps).to_contain_text(f"oddmote train {tmp_path / 'state'} --out model.bundle")
    expect(page.locator("#table .badge")).to_have_text(["offline", "learning"])
    expect(page.locator("#table .warning")).to_contain_text("Check the power")
    expect(page.locator("#table .values").last).to_have_text("level 1235110.25flow 3")
    expect(page.locator("#incidents")).to_contain_text("2 nodes: drift")

    page.goto(f"{url}node?name=back&since=2027-01-03T19:00&until=2027-01-03T20:00")
    assert drawn(page)[0]["x"][::59] == ["2027-01-03T19:00:00.000", "2027-01-03T19:59:00.000"]
    expect(page.locator("figcaption")).to_contain_text("Times are EST")
    expect(page.locator("#channels td:last-child")).to_contain_text(
        ["fully", "partly watched (no model yet)"]
    )
    page.get_by_label("From").fill("2027-01-05T00:00")
    press(page, "Show")
    expect(page.get_by_role("alert")).to_contain_text("must begin before it ends")
    expect(page.get_by_label("From")).to_have_value("2027-01-05T00:00")


@on_sqlite
def test_the_sites_mute_hides_no_alarm_and_its_end_leaves_a_nodes_own(store, url, page):
    put(store, "s", incident("a", "n1"), nodes=["n1", "n2", "n3"])
    ask(f"{url}api/mutes", {"nodes": ["n2"], "for": "7d"})
    page.goto(url)
    press(page, "Mute the site")
    expect(page.locator("#gateway")).to_contain_text("The whole site is muted")
    expect(page.locator("#table .badge")).to_have_text(["alarm", "muted", "muted"])
    press(page, "Unmute")
    expect(page.locator("#table .badge")).to_have_text(["alarm", "muted", "ok"])


@on_sqlite
def test_two_people_keep_each_others_words_and_a_double_click_acts_once(store, browser):
    history = one_incident(store)
    with dashboard(store, Address(port=0, password=PASSWORD)) as url:
        day, night = (
            browser.new_page(http_credentials={"username": name, "password": PASSWORD})
            for name in ("day shift", "night shift")
        )
        releases = [hold(page, "**/plotly.min.js") for page in (day, night)]  # as on a slow link
        for page in (day, night):
            page.goto(f"{url}incident?id=a", wait_until="commit")
        releases.append(hold(night, "**/incident?*"))  # so that it does not hear of the note
        night.get_by_label("It really was").select_option("drift")
        day.get_by_label("A note").fill("damp inside")
        press(day, "Save")
        expect(day.get_by_role("status")).to_have_text("Saved.")
        press(night, "Save")
        wait_for(lambda: verdict(history, "a").kind, "the kind")
        assert (verdict(history, "a").note, verdict(history, "a").kind) == ("damp inside", "drift")

        day.get_by_role("button", name="Acknowledge").click()
        expect(day.get_by_label("It really was")).to_have_value("drift")
        expect(day.get_by_role("button", name="Unacknowledge")).to_be_visible()
        day.mouse.down(click_count=2)  # the second half of a slow double click
        day.mouse.up(click_count=2)
        refresh(day)
        assert (verdict(history, "a").acknowledged, verdict(history, "a").false) == (True, False)
        press(day, "Unacknowledge")
        expect(day.locator(".deed")).to_contain_text(
            [
                "day shift took back the acknowledgement",
                "day shift acknowledged it",
                "night shift called it drift",
                "day shift noted: damp inside",
            ]
        )
        for release in releases:
            release()
        for page in (day, night):
            page.context.close()


@on_sqlite
def test_a_frozen_gateway_and_a_new_password_are_told(store, browser):
    one_incident(store)
    login, port = {"username": "", "password": PASSWORD}, free_port()
    with closing(browser.new_context(http_credentials=login)) as context:
        page = context.new_page()
        stale = page.locator("#stale")
        page.clock.install()
        with dashboard(store, Address(port=port, password=PASSWORD)) as url:
            page.goto(url)
            thaw = hold(page, "**/*")
            press(page, "Mute the site")
            page.clock.run_for(11_000)
            expect(stale).to_contain_text("does not answer")
            page.clock.run_for(15_000)
            expect(page.locator("#failure")).to_contain_text("may not have been saved")
            thaw()
            page.clock.run_for(10_000)
            expect(stale).to_be_hidden(timeout=5000)
        with dashboard(store, Address(port=port, password="another password")):
            refresh(page)
            expect(stale).to_contain_text("The password is no longer right")


@on_sqlite
def test_a_phone_can_zoom_and_be_turned(store, url, browser):
    one_incident(store)
    size = {"width": 360, "height": 740}
    with closing(browser.new_context(viewport=size, is_mobile=True, has_touch=True)) as phone:
        (page := phone.new_page()).goto(f"{url}incident?id=a")
        assert drawn(page)[0]["x"][0] < "2027-01-03T23"
        page.get_by_role("button", name="Zoom in").tap()
        page.wait_for_url(re.compile("since="))
        wait_for(lambda: drawn(page)[0]["x"][0] > "2027-01-03T23", "a narrower range")
        expect(page.locator(".plot [class$=tick][class^=x]:first-child")).to_have_count(2)
        page.set_viewport_size({"width": 740, "height": 360})
        plot = page.locator(".plot .main-svg").first
        wait_for(lambda: plot.bounding_box()["width"] > 600, "a wider plot")
        box = plot.bounding_box()
        assert box["y"] + box["height"] <= page.locator("figcaption").bounding_box()["y"]


# Each badge's contrast, as the WCAG define it.
CONTRASTS = """badges => badges.map(badge => {
    const [dark, light] = ["color", "backgroundColor"].map(name => {
        const pen = new OffscreenCanvas(1, 1).getContext("2d");
        pen.fillStyle = getComputedStyle(badge)[name];
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(v => v / 255)
            .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    }).sort();
    return light / dark;
})"""


@on_sqlite
def test_names_stay_apart_badges_can_be_read_and_the_focus_stays(store, url, page):
    names = [
        f"greenhouse-{side}-bench-{number}" for side in ("east", "west") for number in (1, 2, 3)
    ]
    now, well = wall_clock(), NodeStatus("ok")
    nodes = dict.fromkeys(names, (now, well))
    nodes |= {names[0]: (1, well), names[1]: (now, NodeStatus("learning"))}
    put(store, "s", incident("a", names[2]), nodes=nodes)
    ask(f"{url}api/mutes", {"nodes": [names[3]], "for": "1h"})
    page.goto(url)
    assert page.locator("#network text").all_text_contents()[2:4] == ["…east-3", "…west-1"]
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert min(page.locator(".badge").evaluate_all(CONTRASTS)) >= 4.5
    (link := page.locator("#table").get_by_role("link", name=names[5])).focus()
    put(store, "s", incident("b", names[5], at=START + SECOND))
    refresh(page)
    expect(page.locator("#table a").nth(1)).to_have_text(names[5])
    expect(link).to_be_focused()


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_on_postgresql_behind_a_tls_proxy_with_a_prefix(store, browser, processes, tmp_path):
    history, port = one_incident(store), free_port()
    certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    files = ["-keyout", tmp_path / "key", "-out", tmp_path / "crt"]
    subprocess.run([program("openssl"), *certify.split(), *files], check=True, capture_output=True)
    login = {"username": "operator", "password": PASSWORD}
    with (
        dashboard(store, Address(port=0, password=PASSWORD)) as inner,
        closing(browser.new_context(http_credentials=login, ignore_https_errors=True)) as context,
    ):
        folders = (
            f"{name}_temp_path {tmp_path};"
            for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (tmp_path / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid {tmp_path}/pid; events {{}}
            http {{
                access_log off; proxy_buffering off; {" ".join(folders)}
                server {{
                    listen 127.0.0.1:{port} ssl;
                    ssl_certificate {tmp_path}/crt; ssl_certificate_key {tmp_path}/key;
                    location /oddmote/ {{ proxy_pass {inner}; }}
                }}
            }}
        """)
        processes.start(program("nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf")
        wait_for(lambda: listens(port), "nginx")
        page, answers = context.new_page(), []
        page.on("response", lambda answer: answers.append((answer.url, answer.status)))
        page.goto(url := f"https://127.0.0.1:{port}/oddmote/")
        expect(page.locator("#table .values")).to_have_text("temperature 21.5")
        page.locator("#incidents a").click()
        press(page, "Acknowledge")
        expect(page.locator(".deed")).to_contain_text("operator acknowledged it")
        page.locator("#evidence a").click()
        assert set(drawn(page)[0]["y"]) == {21.5}
        press(page, "Zoom in")
        expect(page.locator("figcaption")).not_to_contain_text("Thinned")
        press(page, "Mute this node")
        expect(page.locator("h1")).to_have_text("n1 muted")
    assert verdict(history, "a").acknowledged
    assert [one for one in answers if not one[0].startswith(url) or one[1] > 401] == []
