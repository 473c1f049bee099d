"""A node's costs, in CPU time on one thread.

    export PYTHONPATH=tests OPENBLAS_NUM_THREADS=1
    python benchmarks/speed/node.py sphere    # against rebuilding the kernel and calling linprog
    python benchmarks/speed/node.py step      # against River's Half-Space Trees
    python benchmarks/speed/node.py process   # memory and CPU of `oddmote node` at 1 Hz
    python benchmarks/speed/node.py pipe      # `oddmote node` as fast as it can read
    python benchmarks/speed/node.py wire      # bytes, against raw float32
    python benchmarks/speed/node.py help

A node of n channels reads the first n sensors of a generated plant, a second apart.
"""

import json
import resource
import subprocess
import time
from contextlib import ExitStack, closing
from itertools import cycle, product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import numpy as np
import psutil
from river import anomaly, preprocessing
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

from harness import ODDMOTE, Listener, Mosquitto, Processes, wait_for
from oddmote.core.bundle import Bundle
from oddmote.core.messages import Batch
from oddmote.core.times import SECOND
from oddmote.node import Detector, QuarterSphere
from oddmote.node.agent import ScoringAgent
from oddmote.training.data import DataOptions, Recording, load
from oddmote.training.data.plant import generate_plant
from oddmote.training.data.recording import Track
from sites import running_gateway

WIDTHS = (6, 54, 128, 315, 561)
WIDEST = max(WIDTHS)
BUNDLE = Path("run/benchmarks/widths.bundle")  # kept, since training takes a minute
ROUNDS = 9


def site() -> dict[str, Track]:
    """The readings of a node of each width, named after it, and a bundle trained on them."""
    plant = generate_plant(WIDEST // 3, days=4, seed=0)
    names = [f"{room}_{name}" for room, own in plant.tracks.items() for name in own.channels]
    values = np.hstack([own.values for own in plant.tracks.values()])
    times = plant.start + SECOND * np.arange(len(values))
    tracks = {str(n): Track(tuple(names[:n]), times, values[:, :n].copy()) for n in WIDTHS}
    if not BUNDLE.exists():
        trained(tracks).save(BUNDLE)
    return tracks


def trained(tracks: dict[str, Track]) -> Bundle:
    from oddmote.training.pipeline import train
    from oddmote.training.settings import Settings

    return train(Recording(tracks, SECOND), Settings()).bundle()


def race(*entrants) -> list[float]:
    """Microseconds that each (function, inputs) takes on an input: the median of some rounds.

    They take turns, so that a busy spell slows them alike. A first round warms them up.
    """
    spent = np.empty((ROUNDS + 1, len(entrants)))
    for turn, row in enumerate(spent):
        for i, (function, inputs) in enumerate(entrants):
            count = len(inputs) // len(spent)
            part, began = inputs[turn * count : (turn + 1) * count], time.thread_time()
            for one in part:
                function(one)
            row[i] = (time.thread_time() - began) / count * 1e6
    return np.median(spent[1:], axis=0).tolist()


def scoring_and_learning(model):
    return lambda x: (model.score_one(x), model.learn_one(x))


@click.group()
def main() -> None:
    pass


@main.command()
def sphere() -> None:
    """A slide takes a point in, drops the oldest, and gives the new radius."""

    def slide(point):
        ours.learn_one(point)
        return ours.squared_radius

    def rebuild(window):
        kernel, n = np.exp(-ours.gamma * cdist(window, window, "sqeuclidean")), len(window)
        d = 1 - 2 * kernel.mean(axis=1) + kernel.mean()
        dual = linprog(-d, A_eq=np.ones((1, n)), b_eq=[1], bounds=(0, 1 / (ours.nu * n)))
        return -dual.eqlin.marginals[0]

    points = np.random.default_rng(0).normal(size=(20_000, 7))  # a code of six and the residual
    for n in (100, 1000):
        ours = QuarterSphere(window=n)
        ours.slide(points[-n:])
        fast, slow = race((slide, points), (rebuild, [points[i : i + n] for i in range(100)]))
        print(f"window {n:5,}: {fast:5.1f} µs against {slow:6,.0f}, {slow / fast:,.0f}×")


@main.command()
def step() -> None:
    """The trees want values between 0 and 1: scaled beforehand, or by River as they come."""
    for node, track in site().items():
        low, span = track.values.min(axis=0), np.ptp(track.values, axis=0)
        raw, scaled = (
            [dict(zip(track.channels, row, strict=True)) for row in rows.tolist()]
            for rows in (track.values, (track.values - low) / span)
        )
        pipeline = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
        ours, trees, with_scaler = race(
            (Detector.load(BUNDLE, node).step, track.values),
            (scoring_and_learning(anomaly.HalfSpaceTrees(seed=0)), scaled),
            (scoring_and_learning(pipeline), raw),
        )
        print(
            f"{node:>3} channels: {ours:5.1f} µs; trees alone {trees:4.1f} ({trees / ours:.2f}×), "
            f"with their scaler {with_scaler:5.1f} ({with_scaler / ours:.2f}×)"
        )


@main.command()
@click.option("--seconds", default=30)
def process(seconds: int) -> None:
    """The narrowest and the widest node, fed a JSON line a second."""
    tracks = site()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        processes = stack.enter_context(closing(Processes(folder)))
        broker = Mosquitto(processes, folder)
        listener = stack.enter_context(closing(Listener(broker.port)))
        stack.enter_context(running_gateway(broker.url, folder / "gateway", Bundle.load(BUNDLE)))
        nodes = {
            node: processes.oddmote(
                *("node", "--id", node, "--broker", broker.url, "--bundle", BUNDLE),
                *("--state", folder / node),
                stdin=subprocess.PIPE,
                bufsize=0,
            )
            for node in (str(min(WIDTHS)), str(WIDEST))
        }
        wait_for(lambda: all(listener.json(f"/{node}/status") for node in nodes), "the nodes")
        before = {node: cpu(child.pid) for node, child in nodes.items()}
        for second in range(seconds):
            for node, child in nodes.items():
                reading = zip(tracks[node].channels, tracks[node].values[second], strict=True)
                child.stdin.write(json.dumps(dict(reading)).encode() + b"\n")
            time.sleep(1)
        for node, child in nodes.items():
            share = (cpu(child.pid) - before[node]) / seconds
            resident = psutil.Process(child.pid).memory_info().rss / 2**20
            print(f"{node:>3} channels: {resident:.1f} MiB resident, {share:.2%} of a core")


@main.command()
def pipe() -> None:
    """`oddmote node` on a file of JSON lines, until the gateway has them all."""
    tracks = site()
    for node, count in ((6, 20_000), (6, 200_000), (WIDEST, 2000), (WIDEST, 20_000)):
        track = tracks[str(node)]
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            with (folder / "lines").open("w") as file:
                for i, row in zip(range(count), cycle(track.values.tolist()), strict=False):
                    reading = dict(zip(track.channels, row, strict=True))
                    print(json.dumps({"time": 1.8e9 + i, **reading}), file=file)
            url = Mosquitto(stack.enter_context(closing(Processes(folder))), folder).url
            stack.enter_context(running_gateway(url, folder / "gateway", Bundle.load(BUNDLE)))
            options = "--id", node, "--broker", url, "--bundle", BUNDLE, "--state", folder / "node"
            seconds = command(
                "node", *options, stdin=stack.enter_context((folder / "lines").open())
            )
        print(f"{node:>3} channels, {count:7,} lines: {seconds:.1f} s, {count / seconds:,.0f}/s")


def command(*arguments, stdin=None) -> float:
    """Its CPU seconds."""
    began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*ODDMOTE, *map(str, arguments)], stdin=stdin, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began


def cpu(pid: int) -> float:
    """psutil counts in hundredths of a second, which is too coarse here."""
    threads = Path(f"/proc/{pid}").glob("task/*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


@main.command()
@click.option("--uci", type=Path, help="The folder of the UCI sets, to add HAR's real readings.")
def wire(uci: Path | None) -> None:
    """The payloads of a node of 561 channels, over one whole cycle of its raw sample."""
    cases = {"plant": (site()[str(WIDEST)], Bundle.load(BUNDLE))}
    if uci:
        parts = load(["uci:har"], DataOptions(data_dir=uci)).tracks.values()
        names = tuple(name for part in parts for name in part.channels)
        values = np.hstack([part.values for part in parts])
        track = Track(names, SECOND * np.arange(len(values)), values)
        cases["HAR"] = track, trained({str(WIDEST): track})
    for (name, (track, bundle)), raw in product(cases.items(), (True, False)):
        agent = ScoringAgent(bundle, str(WIDEST), raw=raw)
        rows = np.arange(agent.spacing)
        reports = agent.feed(SECOND * rows, track.values[rows % len(track.values)])
        for size in (1, 64):
            batches = (
                Batch(1 << 47, i, reports.between(i, i + size)) for i in rows[::size].tolist()
            )
            each = sum(len(batch.encode()) for batch in batches) / len(rows)
            print(f"{name}, raw={raw}, {size} a message: {each:.0f} B, {4 * WIDEST / each:.1f}×")


@main.command("help")
def help_() -> None:
    print(f"{median(command('--help') for _ in range(ROUNDS)) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
