"""Whatever reads or manages a gateway, on a small site and on three that are ten times as large.

    PYTHONPATH=tests python benchmarks/speed/interfaces.py [--postgres] [--only TEXT]

Figures are milliseconds of CPU. They include a command's start and PostgreSQL's work, known
to 10 ms, but not the broker's. The nodes have three channels at 1 Hz. To spare 100 GB, only the
plotted one has all its scores at full rate: the others have their rollups and their last minutes.
"""

import re
import resource
import subprocess
import time
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory, mkdtemp
from urllib.request import Request, urlopen

import click
import numpy as np
import psutil

from gateway import CACHE, healthy_site
from harness import ODDMOTE, Mosquitto, Processes, wait_for
from oddmote.core.broker import Broker
from oddmote.core.bundle import Bundle
from oddmote.core.link import Link
from oddmote.core.messages import Batch, NodeStatus, to_json
from oddmote.core.reports import records
from oddmote.core.times import HOUR, SECOND
from oddmote.gateway.alerts.destination import Destination
from oddmote.gateway.alerts.home_assistant import HomeAssistant
from oddmote.gateway.alerts.notifier import Notifier
from oddmote.gateway.results import Results, Scores, score_record
from oddmote.gateway.runtime.announcer import Announcer
from oddmote.gateway.site import SiteState
from oddmote.gateway.store import History, Journal, open_store, schema
from oddmote.gateway.store.blocks import add_blocks, score_block
from oddmote.gateway.store.journal import wall_clock
from oddmote.gateway.store.thinning import thin
from oddmote.gateway.store.upkeep import Upkeep
from oddmote.gateway.web.server import Address, dashboard
from oddmote.node.agent import ScoringAgent
from servers import Postgres, place_of
from stored import Webhook, incident, put
from traffic import START, seconds

SITE = "home"


@dataclass(frozen=True)
class Size:
    nodes: int = 100
    hours: int = 72  # of scores; each node also has this many messages of one report
    incidents: int = 2000  # of which the last 20 are open

    @property
    def bundle(self) -> Path:
        path = CACHE / f"{self.nodes}.bundle"
        return path if path.exists() else healthy_site(self.nodes, 1)[0]


SIZES = {
    "small": Size(),
    "10× nodes": Size(nodes=1000),
    "10× history": Size(hours=720),
    "10× incidents": Size(incidents=20_000),
}


def fill(store, size: Size) -> None:
    bundle = Bundle.load(size.bundle)
    names, rng = [spec.name for spec in bundle.manifest.nodes], np.random.default_rng(0)
    channels, end = bundle.manifest.nodes[0].channels, 3600 * size.hours
    signals, plotted = tuple(channel.name for channel in channels), names[0]

    def noise(first, stop):
        columns = *rng.random((3, stop - first)), *rng.normal(20, 1, (2, stop - first, 3))
        return Scores(plotted, signals, records(score_record(3), seconds(first, stop), *columns))

    def add(db, table, scores, nodes, **more):
        block = score_block(scores) | more
        add_blocks(db, table, SITE, journal.clock(), [block | {"node": node} for node in nodes])

    step = (end - 3600) * SECOND // size.incidents
    incidents = [
        incident(f"i{i}", names[i % 100], closed=i < size.incidents - 20, at=START + i * step)
        for i in range(size.incidents)
    ]
    status = wall_clock(), NodeStatus("ok", bundle.id, channels=channels)
    put(store, SITE, *incidents, nodes=dict.fromkeys(names, status), bundle=bundle)
    with closing(Journal(store, SITE)) as journal:
        with journal.transaction() as db:
            db.execute(schema.incidents.update().values(announced=True))
            for first in range(0, end - 3600, 3600):
                add(db, schema.archive, scores := noise(first, first + 3600), [plotted])
                add(db, schema.rollups, thin(scores, schema.ROLLUP_WIDTH), names)
            for first in range(end - 3600, end, 5):
                nodes = names if first >= end - 300 else [plotted]
                add(db, schema.scores, noise(first, first + 5), nodes, late=False)
        times, values = seconds(end - size.hours, end), rng.normal(20, 1, (size.hours, 3))
        reports = ScoringAgent(bundle, plotted).feed(times, values.round(2))
        for i in range(size.hours):
            batch = Batch(1, i, reports.between(i, i + 1))
            journal.record([(node, batch) for node in names])
        journal.save(Results(), SiteState())


def cpu(server: Postgres | None) -> float:
    spent = time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    if server:
        parent = psutil.Process(server.process.pid)
        spent += sum(parent.cpu_times()[:4])  # with the children that have ended
        for child in parent.children():
            with suppress(psutil.NoSuchProcess):
                spent += sum(child.cpu_times()[:2])
    return spent


def typical(job, runs: int, server: Postgres | None) -> float:
    """The median of up to `runs` runs, or as many as fit a second."""
    times = []
    while len(times) < runs and sum(times) < 1:
        began = cpu(server)
        job()
        times.append(cpu(server) - began)
    return 1000 * median_low(times)


def run(*args) -> None:
    subprocess.run([*ODDMOTE, *map(str, args)], stdout=subprocess.DEVNULL, check=True)


def fetch(url: str, body: dict | None = None) -> None:
    headers = {"Accept-Encoding": "gzip", "Content-Type": "application/json"}
    with urlopen(Request(url, body and to_json(body), headers)) as reply:
        reply.read()


def requests(store):
    node = min(History(store, SITE).nodes())
    paths = {
        "overview": "",
        **{f"node, {last}": f"node?name={node}&last={last}" for last in ("1h", "1d", "3d", "30d")},
        "first incident": "incident?id=i0",
        "incidents": "incidents",
        "incidents, page 40": "incidents?page=40",
    }
    routes = ["api/sites", "api/site", f"api/scores?node={node}", "api/incidents?open=true"]
    routes += ["api/incidents", "api/incidents.csv", "metrics", "healthz"]
    posts = {"api/incidents/i0": {"note": "damp"}, "api/mutes": {"nodes": [node], "for": "1s"}}
    with dashboard(store, Address(port=0)) as url:
        yield from ((f"page: {name}", partial(fetch, url + path)) for name, path in paths.items())
        for path in routes:
            yield f"GET /{path.removesuffix(f'?node={node}')}", partial(fetch, url + path)
        yield from ((f"POST /{path}", partial(fetch, url + path, posts[path])) for path in posts)


def background(store, broker: Broker):
    """What a gateway does again and again beside its scoring."""
    history = History(store, SITE)
    with closing(Webhook()) as webhook:
        notifier, clock = Notifier(history, Destination(webhook.url)), count(step=1000)
        yield "alerts: a look for news", lambda: notifier.poll(next(clock))
    with closing(HomeAssistant(history, broker)) as devices:
        time.sleep(0.2)
        yield "Home Assistant: a look for news", devices.poll
    with closing(Journal(store, SITE)) as journal, closing(Link(broker, ["none"])) as link:
        wait_for(lambda: link.ready, "the broker")
        yield "MQTT: a look for news", lambda: Announcer(link, journal, history).poll()
        upkeep = Upkeep(journal)
        yield "upkeep: nothing to do", lambda: upkeep.step(journal.clock())
        yield "upkeep: packing a node's hour", lambda: upkeep.step(journal.clock() + 2 * HOUR)


def commands(store, folder: Path):
    place = place_of(store)
    where = "--state" if isinstance(place, Path) else "--store", place
    nodes = sorted(History(store, SITE).nodes())
    lines = ["status", "incident i0", "mute --off", "store limit", f"store forget {nodes[-1]}"]
    lines += [f"history {what}" for what in ("readings", "scores", "incidents")]
    lines += [f"store drop {what} --before 2100-01-01" for what in ("recordings", "incidents")]
    yield "--help", partial(run, "--help")
    yield "store backup", lambda: run("store", "backup", mkdtemp(dir=folder), *where)
    for line in lines:
        yield re.sub(r" (--|room|i0).*", "", line), partial(run, *line.split(), *where)


def setup(size: Size, url: str, processes: Processes, folder: Path):
    """The deployment is to a running gateway, and to nodes that will find it at the broker."""
    nodes = [f"--node=room-{i}" for i in range(size.nodes)]
    yield "init", lambda: run("init", mkdtemp(dir=folder), *nodes)
    gateway = processes.oddmote(
        "gateway", "--broker", url, "--state", folder / "new", "--http", "off"
    )
    wait_for(lambda: "gateway of site" in gateway.log.read_text(), "the gateway")
    time.sleep(0.5)
    node = Bundle.load(size.bundle).manifest.nodes[0].name
    own = "--id", node, "--state", folder, "--bundle", size.bundle, "--outbox-size=1"
    yield "doctor", partial(run, "doctor", *own, "--broker", url)
    yield "deploy", partial(run, "deploy", size.bundle, "--broker", url)
    yield "deploy, to show", partial(run, "deploy", "--broker", url)


def measure(size: Size, server: Postgres | None, only: str) -> dict[str, float]:
    with TemporaryDirectory() as name, closing(Processes(folder := Path(name))) as processes:
        url = Mosquitto(processes, folder).url
        store = open_store(server.new_database() if server else folder / "state", create=True)
        fill(store, size)
        if server:
            with store.begin() as db:
                db.exec_driver_sql("ANALYZE")
        jobs = [requests(store), background(store, Broker.parse(url)), commands(store, folder)]
        if size.hours == Size.hours and size.incidents == Size.incidents:
            jobs += [setup(size, url, processes, folder)]
        # A deletion cannot be repeated, and only the first node has an hour to pack.
        return {
            what: typical(job, 1 if re.search("drop|packing", what) else 9, server)
            for what, job in chain(*jobs)
            if only in what
        }


@click.command()
@click.option("--postgres", is_flag=True, help="On PostgreSQL, in place of SQLite.")
@click.option("--only", default="", metavar="TEXT", help="The rows with this in their name.")
def main(postgres: bool, only: str) -> None:
    with closing(Postgres()) if postgres else nullcontext() as server:
        small, *large = (measure(size, server, only) for size in SIZES.values())
    print(f"| What | {' | '.join(SIZES)} |\n{'|---' * (len(SIZES) + 1)}|")
    for what, took in small.items():
        cells = (
            f"{one[what]:,.1f} ({one[what] / took:.1f}×)" if what in one else "" for one in large
        )
        print(f"| {what} | {took:,.1f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
