"""A gateway process on Mosquitto with its store on, in CPU time.

    PYTHONPATH=tests python benchmarks/speed/gateway.py peer     # against gateway_peer.py
    PYTHONPATH=tests python benchmarks/speed/gateway.py scale    # 100 and 1,000 nodes at 1 Hz
    PYTHONPATH=tests python benchmarks/speed/gateway.py late     # scoring a node's backlog
    PYTHONPATH=tests python benchmarks/speed/gateway.py memory   # over 10 million reports

Nodes have three channels. Their reports come from the real agents, and are sent by one client.
"""

import json
import multiprocessing
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import psutil

from harness import Mosquitto, Processes, wait_for
from oddmote.core.broker import Broker
from oddmote.core.bundle import Bundle
from oddmote.core.link import Link
from oddmote.core.messages import Batch
from oddmote.core.times import DAY, SECOND
from oddmote.core.topics import Topics
from oddmote.node.agent import ScoringAgent

TOPICS = Topics("bench")
CACHE = Path("run/benchmarks")  # bundles, since training 1,000 nodes takes minutes


def healthy_site(nodes: int, rows: int | None = None):
    """A bundle, and each node's reports of the readings that it was trained on, a second apart."""
    from oddmote.training.data import Recording
    from oddmote.training.data.plant import generate_plant

    plant = generate_plant(nodes, days=1, seed=0)
    times = plant.start + SECOND * np.arange(DAY // plant.period)
    tracks = {node: replace(track, times=times) for node, track in plant.tracks.items()}
    if not (path := CACHE / f"{nodes}.bundle").exists():
        from oddmote.training.pipeline import train
        from oddmote.training.settings import Settings

        train(Recording(tracks, SECOND), Settings()).bundle().save(path)
    bundle = Bundle.load(path)
    agents = ((node, ScoringAgent(bundle, node), one.values) for node, one in tracks.items())
    return path, {node: agent.feed(times[:rows], values[:rows]) for node, agent, values in agents}


def batch_of(reports, first: int, count: int) -> Batch:
    """The recording is played forwards and backwards in turn, so that it has no seam."""
    numbers = np.arange(first, first + count)
    rows = np.abs((numbers + len(reports) - 1) % (2 * len(reports) - 2) - len(reports) + 1)
    frames, readings = reports.frames[rows], reports.readings[rows]
    frames["time"] = readings["time"] = reports.times[0] + SECOND * numbers
    readings["row"] = np.arange(count)
    return Batch(
        1, first, replace(reports, frames=frames, readings=readings, flags=reports.flags[:0])
    )


def run_gateway(url: str, place: Path | str, bundle: Path, scored) -> None:
    """The daemon, which also notes when it has scored up to which time, and in how long."""
    from oddmote.gateway.runtime import daemon
    from oddmote.gateway.site import Site

    def close(site, *args):
        before, began = site.state.waiting.closed, time.thread_time()
        results = plain(site, *args)
        if site.state.waiting.closed != before:
            scored.put((site.state.waiting.closed, time.monotonic(), time.thread_time() - began))
        return results

    plain, Site.close = Site.close, close
    daemon.run_gateway(
        Broker.parse(url), [TOPICS.site], place, Bundle.load(bundle), 30, daemon.Outlets()
    )


class Bench:
    def __init__(self, stack: ExitStack) -> None:
        self.folder = Path(stack.enter_context(TemporaryDirectory()))
        self.processes = stack.enter_context(closing(Processes(self.folder)))
        self.mosquitto = Mosquitto(self.processes, self.folder)
        topics = [TOPICS.every_node("ack"), TOPICS.gateway_status, "peer/+/ack"]
        self.link = stack.enter_context(closing(Link(Broker.parse(self.mosquitto.url), topics)))
        wait_for(lambda: self.link.ready, "the broker")

    @contextmanager
    def gateway(self, bundle: Path, place: Path | str):
        context = multiprocessing.get_context("spawn")
        self.scored = context.Queue()
        child = context.Process(
            target=run_gateway, args=(self.mosquitto.url, place, bundle, self.scored)
        )
        child.start()
        try:
            wait_for(lambda: any(b"online" in one.payload for one in self.link.receive(0)), "it")
            yield psutil.Process(child.pid)
        finally:
            child.kill()
            child.join()

    def exchange(self, messages: dict[str, bytes]) -> None:
        """Send each node's message, and wait for all the acknowledgements."""
        for topic, payload in messages.items():
            self.link.send(topic, payload)
        waiting = len(messages)
        while waiting:
            answers = self.link.receive(60)
            assert answers, "no acknowledgement"
            waiting -= sum(one.topic.endswith("/ack") for one in answers)


def cpu(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def messages(reports, first: int, count: int) -> dict[str, bytes]:
    each = ((node, batch_of(own, first, count)) for node, own in reports.items())
    return {TOPICS.node(node, "reports"): batch.encode() for node, batch in each}


def json_messages(reports, first: int, count: int) -> dict[str, bytes]:
    def lines(own):
        rows = batch_of(own, first, count).reports.readings
        pairs = zip(rows["time"].tolist(), rows["values"].tolist(), strict=True)
        return [{"time": t, **dict(zip(own.channels, values, strict=True))} for t, values in pairs]

    return {
        f"peer/{node}/readings": json.dumps(lines(own)).encode() for node, own in reports.items()
    }


@click.group()
def main() -> None:
    pass


@main.command()
@click.option("--nodes", default=100)
def peer(nodes: int) -> None:
    """The two take turns, so that a busy spell slows them alike."""

    def spent(process, encode, size, count):
        began = cpu(process)
        for i in range(count):
            bench.exchange(encode(reports, first + i * size, size))
        return cpu(process) - began

    bundle, reports = healthy_site(nodes)
    with ExitStack() as stack:
        bench, script = Bench(stack), Path(__file__).with_name("gateway_peer.py")
        ours = stack.enter_context(bench.gateway(bundle, bench.folder / "state"))
        options = bench.mosquitto.port, bench.folder / "db"
        child = bench.processes.start(sys.executable, "-P", script, *options)
        wait_for(lambda: "ready" in child.log.read_text(), "the peer")
        entrants, first = [(ours, messages), (psutil.Process(child.pid), json_messages)], 0
        # The trees' first window of 250 scores nothing, so that round is left out.
        for size, count, turns in ((250, 1, 1), (1, 30, 4), (10, 15, 4), (100, 3, 4)):
            seconds = np.zeros(2)
            for _ in range(turns):
                seconds += [spent(*entrant, size, count) for entrant in entrants]
                first += size * count
            own, other = nodes * size * count * turns / seconds
            if turns > 1:
                print(f"{size} a message: {own:,.0f} and {other:,.0f} a CPU s, {own / other:.1f}×")


@main.command()
@click.option("--nodes", default=[100, 1000], multiple=True)
@click.option("--seconds", default=65, help="Over a minute, to include a checkpoint.")
@click.option("--postgres", is_flag=True)
def scale(nodes: list[int], seconds: int, postgres: bool) -> None:
    """Each second's reports are spread evenly over it."""
    from oddmote.gateway.store import History, open_store
    from servers import Postgres

    for count in nodes:
        bundle, reports = healthy_site(count, seconds)
        rounds = [messages(reports, second, 1) for second in range(seconds)]
        with ExitStack() as stack:
            bench, sent = Bench(stack), []
            server = stack.enter_context(closing(Postgres())) if postgres else None
            place = server.new_database() if server else bench.folder / "state"
            process = stack.enter_context(bench.gateway(bundle, place))
            broker = psutil.Process(bench.mosquitto.process.pid)
            began, before, start = cpu(process), cpu(broker), time.monotonic()
            for second, each in enumerate(rounds):
                for i, (topic, payload) in enumerate(each.items()):
                    time.sleep(max(0, start + second + i / count - time.monotonic()))
                    bench.link.send(topic, payload)
                    if (i + second) % 10 == 0:
                        bench.link.send(topic.replace("/reports", "/status"), b'{"state": "ok"}')
                sent.append(time.monotonic())
                bench.link.receive(0)
            end, scored = next(iter(reports.values())).times[0] + SECOND * np.arange(seconds), []
            while not scored or scored[-1][0] < end[-1]:
                scored.append(bench.scored.get(timeout=60))
            closed, when, work = map(np.array, zip(*scored, strict=True))
            delays = 1000 * (when[np.searchsorted(closed, end)] - sent)
            size = History(open_store(place), TOPICS.site).overview().size / count / seconds
            print(
                f"{count:5} nodes: {(cpu(process) - began) / seconds:.1%} of a core, "
                f"{process.memory_info().rss / 1e6:.0f} MB, ticks scored after "
                f"{np.median(delays):.0f} ms (median), {np.quantile(delays, 0.99):.0f} ms (99%), "
                f"with {1000 * np.median(work):.0f} and {1000 * work.max():.0f} ms of CPU at most; "
                f"{size:.0f} bytes a report; Mosquitto {(cpu(broker) - before) / seconds:.1%}"
            )


@main.command()
def late() -> None:
    """One node's backlog arrives after its ticks have closed, so the site is replayed for it."""
    from oddmote.gateway.results import Results
    from oddmote.gateway.rules import Rules
    from oddmote.gateway.runtime.backfill import Backfill
    from oddmote.gateway.site import SiteState
    from oddmote.gateway.store import History, Journal, open_store

    for nodes, ticks in ((100, 500), (1000, 500), (100, 5000)):
        path, reports = healthy_site(nodes)
        bundle, (away, *others) = Bundle.load(path), reports
        with TemporaryDirectory() as folder:
            store = open_store(Path(folder), create=True)
            with closing(Journal(store, TOPICS.site)) as journal:
                for first in range(ticks):
                    journal.record([(node, batch_of(reports[node], first, 1)) for node in others])
                backlog = batch_of(reports[away], 0, ticks)
                journal.record([(away, backlog)])
                journal.save(Results(), SiteState(), [(away, backlog.reports.times)])
                history = History(store, TOPICS.site)
                late_pass = Backfill(journal, history, lambda b=bundle: b, Rules())
                began = time.process_time()
                while late_pass.due:
                    late_pass.step()
                print(f"{nodes:5} nodes, {ticks:5} ticks: {time.process_time() - began:.1f} s")


@main.command()
@click.option("--nodes", default=100)
@click.option("--millions", default=10)
def memory(nodes: int, millions: int) -> None:
    bundle, reports = healthy_site(nodes)
    with ExitStack() as stack:
        bench = Bench(stack)
        process = stack.enter_context(bench.gateway(bundle, bench.folder / "state"))
        for first in range(0, millions * 10**6 // nodes, 500):
            bench.exchange(messages(reports, first, 500))
            if (done := (first + 500) * nodes) % 10**6 == 0:
                resident = process.memory_info().rss / 1e6
                print(
                    f"{done:11,} reports: {resident:.0f} MB, {cpu(process):.0f} CPU s", flush=True
                )


if __name__ == "__main__":
    main()
