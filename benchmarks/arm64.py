"""Does a base install on a Raspberry Pi's architecture score as this machine does?

    python benchmarks/arm64.py BUNDLE DATA -- ARM64_PYTHON...

ARM64_PYTHON is a command that runs a 64-bit ARM Python with oddmote's base dependencies, such as
`qemu-aarch64 -L ROOT ROOT/usr/bin/python3`. A whole node runs on it, and reports over MQTT.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from oddmote.core.bundle import Bundle
from oddmote.core.times import iso
from oddmote.gateway.runtime.service import Gateway
from oddmote.gateway.store import open_store
from oddmote.node import Detector
from oddmote.sim.broker import embedded_broker
from oddmote.training.data import load
from oddmote.training.replay import conform

TOLERANCE = 1e-4

LAUNCH = """
import importlib.util, platform, sys
assert platform.machine() == "aarch64", platform.machine()
assert not any(map(importlib.util.find_spec, ["torch", "scipy", "pandas"])), "not a base install"
sys.path.insert(0, sys.argv.pop(1))
from oddmote.cli.main import main
main()
"""


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("data")
    parser.add_argument("python", nargs="+")
    args = parser.parse_args()
    bundle = Bundle.load(args.bundle)
    node, track = next(iter(conform(load([args.data]), bundle.manifest).tracks.items()))
    track = track.take(slice(len(track.times) // bundle.manifest.frame * bundle.manifest.frame))
    lines = "".join(
        json.dumps({"time": time, **dict(zip(track.channels, row, strict=True))}) + "\n"
        for time, row in zip(iso(track.times), track.values.tolist(), strict=True)
    )

    with TemporaryDirectory() as name, embedded_broker() as broker, ThreadPoolExecutor() as pool:
        folder = Path(name)
        (folder / "oddmote").symlink_to(Path(__file__).resolve().parents[1])
        command = [*args.python, "-P", "-c", LAUNCH, folder, "node", "--id", node]
        command += ["--broker", str(broker), "--state", folder / "node", "--bundle", args.bundle]
        store = open_store(folder / "gateway", create=True)
        with closing(Gateway(broker, store, "default", bundle)) as gateway:
            run = pool.submit(subprocess.run, command, input=lines, text=True, check=True)
            while not run.done():
                gateway.poll(0.1)
            run.result()
            batches = gateway.history.batches()
            there = np.concatenate([batch.reports.frames["score"] for _, batch in batches])

    detector = Detector(bundle, node)
    here = detector.run(track.values).score
    gap = np.max(np.abs(there - here) / np.maximum(1, np.abs(here)))
    differ = np.count_nonzero((there > detector.threshold) != (here > detector.threshold))
    print(f"{len(here):,} scores: the largest difference is {gap:.1e}, and {differ} alarms differ")
    sys.exit(bool(gap > TOLERANCE or differ))


if __name__ == "__main__":
    main()
