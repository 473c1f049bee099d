"""Vibration and sound: how small a fault is found, and what it costs a node. Linux only.

    python benchmarks/vibration.py machines [--count N] [--hours H]
    python benchmarks/vibration.py cwru FOLDER
    python benchmarks/vibration.py footprint [--seconds N]

docs/vibration.md gives the method and the results.
"""

import argparse
import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import numpy as np
from node_footprint import counters
from scipy.io import loadmat, wavfile

from oddmote.core.messages import Batch
from oddmote.core.times import SECOND
from oddmote.core.topics import Topics
from oddmote.gateway.runtime.service import Gateway
from oddmote.gateway.store import open_store
from oddmote.node.agent import ScoringAgent
from oddmote.node.detector import Detector
from oddmote.sim.backtest import backtest
from oddmote.sim.broker import embedded_broker
from oddmote.training.data import DataOptions, load
from oddmote.training.settings import Settings

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from machines import FAULTS, Machine
from trained import quickly  # the names of sensors' faults play no part here

# A fault is absent for five minutes, and then doubles every ten, in which each speed comes up.
SIZES = np.append(np.zeros(300), np.geomspace(0.025, 1.6, 3600))
MARGIN = 1.1  # a plain limit lies this far over the highest value of training
CWRU = {"normal": "Normal_Normal_0", "ball": "48k_DE_B007_0", "inner race": "48k_DE_IR007_0"}
MQTT = 5 + len(Topics("default").node("node", "reports"))  # bytes around a payload, at most
# Prints a file's samples round and round, a tenth of a second at a time, as a sensor would.
PLAYER = """import itertools, sys, time
data, step, start = open(sys.argv[1], "rb").read(), int(sys.argv[2]), time.monotonic()
for n in itertools.count():
    sys.stdout.buffer.write(data[n * step % len(data) :][:step])
    sys.stdout.flush()
    time.sleep(max(0, start + n / 10 - time.monotonic()))
"""


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def recorded(folder: Path, rate: int, samples, period: int = SECOND):
    wavfile.write(folder / "a.wav", rate, samples)
    return load([str(folder / "a.wav")], DataOptions(period=period))


def machines(folder: Path, count: int, hours: float) -> None:
    row("Machine", "Run", "Limits on RMS and kurtosis", "A limit on the lasting misfit", "Incident")
    for seed in range(10, 10 + count):  # the design was tried out on machines 0, 1, 100 and 101
        machine = Machine(seed)
        training = recorded(folder, machine.rate, machine.run(round(3600 * hours), 1))
        bundle = quickly(training, Settings())

        def watched(recording, bundle=bundle):
            """Each second's RMS, kurtosis and lasting misfit."""
            track, spec = recording.tracks["node"], bundle.manifest.nodes[0]
            codes = ScoringAgent(bundle, "node").feed(track.times, track.values).frames["code"]
            return np.column_stack([track.values[:, [0, 3]], codes[:, spec.code_size]])

        limits = MARGIN * watched(training).max(axis=0)
        for run, fault in enumerate((None, *FAULTS), 2):
            recording = recorded(folder, machine.rate, machine.run(len(SIZES), run, fault, SIZES))
            over, incidents = watched(recording) > limits, backtest(recording, bundle).incidents
            alarms = [
                np.flatnonzero(np.diff(flags.astype(int), prepend=0) > 0).tolist()
                for flags in (over[:, :2].any(axis=1), over[:, 2])
            ]
            alarms.append(sorted(int(one.opened.timestamp()) for one in incidents.values()))
            if fault:
                row(seed, fault, *(f"{SIZES[own[0]]:.2f}" if own else "missed" for own in alarms))
            else:
                row(seed, "healthy: false alarms", *map(len, alarms))


def cwru(folder: Path, data: Path) -> None:
    """The files last five seconds, so a reading is made of each 40 ms."""
    files = {name: loadmat(data / f"{stem}.mat") for name, stem in CWRU.items()}
    sets = {n: next(v for k, v in f.items() if k.endswith("DE_time")) for n, f in files.items()}
    seen, sets["normal"] = np.array_split(sets["normal"], 2)
    bundle = quickly(recorded(folder, 48_000, seen, 40_000), Settings())
    row("File", "Readings", "Alarms on the node", "Residual, lowest to highest", "Incidents")
    for name, samples in sets.items():
        recording = recorded(folder, 48_000, samples, 40_000)
        found = (detector := Detector(bundle, "node")).run(recording.tracks["node"].values)
        span = f"{found.residual.min():.1f} to {found.residual.max():.1f}"
        alarms, incidents = found.score > detector.threshold, backtest(recording, bundle).incidents
        row(name, len(alarms), alarms.sum(), span, len(incidents))


def footprint(folder: Path, seconds: float) -> None:
    row("Input", "Of a core", "MB", "Samples ÷ reports, each 1 s", "Each 10 s")
    for axes, rate in ((3, 4000), (1, 48_000)):
        samples = np.column_stack([Machine(n, rate).run(600, 1, stay=30) for n in range(axes)])
        samples = np.rint(32767 * samples).astype("<i2")
        bundle = quickly(recording := recorded(folder, rate, samples), Settings())
        bundle.save(folder / "model")
        samples[: 100 * rate].tofile(folder / "samples")
        player = [sys.executable, "-c", PLAYER, str(folder / "samples"), str(axes * rate // 5)]
        lines = ["id = 'node'", f"state = 'node-{axes}'", "bundle = 'model'", "[[source]]"]
        lines += ["type = 'samples'", f"rate = {rate}", f"run = {json.dumps(player)}"]
        lines += [f"channels.ch{n + 1} = {{}}" for n in range(axes)]
        (folder / "node.toml").write_text("\n".join(lines))
        cpu, peak = measure_node(folder, bundle, seconds)
        size = report_size(recording.tracks["node"], bundle)
        gains = (f"{period * 2 * axes * rate / size:,.0f}" for period in (1, 10))
        row(f"{axes} × {rate} Hz", f"{cpu:.1%}", f"{peak * 1024 / 1e6:.0f}", *gains)


def measure_node(folder: Path, bundle, seconds: float) -> tuple[float, int]:
    """Its share of a core once it has started, and its peak of resident kilobytes."""
    with embedded_broker() as broker:
        command = [sys.executable, "-P", "-m", "oddmote.cli", "node", "--broker", str(broker)]
        gateway = Gateway(broker, open_store(folder / bundle.id, create=True), "default", bundle)
        with (
            closing(gateway),
            subprocess.Popen([*command, "--config", folder / "node.toml"]) as node,
        ):
            marks = []
            try:
                for until in monotonic() + np.array([10, 10 + seconds]):
                    while monotonic() < until:
                        gateway.poll(0.5)
                    marks.append(counters(node.pid))
            finally:
                node.terminate()
    return (marks[1][0] - marks[0][0]) / seconds, marks[1][2]


def report_size(track, bundle) -> float:
    """The mean bytes of a report as MQTT carries it, over one round of the sample of readings."""
    agent = ScoringAgent(bundle, "node")
    ticks = np.arange(agent.spacing)
    reports = agent.feed(ticks * SECOND, track.values[ticks % len(track.values)])
    sizes = [len(Batch(1 << 60, n, reports.between(n, n + 1)).encode()) for n in ticks.tolist()]
    return MQTT + np.mean(sizes)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", choices=["machines", "cwru", "footprint"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--count", type=int, default=2)
    parser.add_argument("--hours", type=float, default=4)
    parser.add_argument("--seconds", type=float, default=30)
    args = parser.parse_args()
    with TemporaryDirectory() as name:
        if args.part == "machines":
            machines(Path(name), args.count, args.hours)
        elif args.part == "cwru":
            cwru(Path(name), args.data or parser.error("give the folder of the CWRU files"))
        else:
            footprint(Path(name), args.seconds)


if __name__ == "__main__":
    main()
