"""A node's memory, CPU and disk writes at 1 Hz, with a model and a healthy link. Linux only.

    python benchmarks/node_footprint.py BUNDLE [--seconds N]

The sensors are files shaped like a hwmon device. Writes come every ten minutes, so measure for
longer than that.
"""

import argparse
import json
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from zipfile import ZipFile

from msgspec.structs import replace

from oddmote.core.bundle import Bundle
from oddmote.core.times import SECOND
from oddmote.gateway.runtime.service import Gateway
from oddmote.gateway.store import open_store
from oddmote.sim.broker import embedded_broker

WARM_UP = 10  # seconds


def counters(pid: int) -> tuple[float, int, int]:
    """Seconds of CPU, bytes sent to storage, and the peak of resident kilobytes."""
    process = Path(f"/proc/{pid}")
    cpu = sum(int(file.read_text().split()[0]) for file in process.glob("task/*/schedstat"))
    text = (process / "io").read_text() + (process / "status").read_text()
    fields = dict(re.findall(r"^(\w+):\s+(\d+)", text, re.M))
    return cpu / 1e9, int(fields["write_bytes"]), int(fields["VmHWM"])


def at_one_hertz(path: Path) -> Bundle:
    manifest = Bundle.load(path).manifest
    with ZipFile(path) as archive:
        files = {name: archive.read(name) for name in manifest.checksums}
    return Bundle(replace(manifest, period=SECOND), files)


def write_config(folder: Path, bundle: Bundle) -> Path:
    device, spec = folder / "class/hwmon/hwmon0", bundle.manifest.nodes[0]
    device.mkdir(parents=True)
    (device / "name").write_text("bench")
    lines = [f"id = {json.dumps(spec.name)}", "state = 'node'", "period = '1s'", "bundle = 'model'"]
    bundle.save(folder / "model")
    lines += ["[[source]]", "type = 'hwmon'", "device = 'bench'", f"sysfs = '{folder}'"]
    for i, channel in enumerate(spec.channels):
        (device / f"x{i}_input").write_text(str(channel.typical))
        lines.append(f"channels.{json.dumps(channel.name)}.from = 'x{i}'")
    (folder / "node.toml").write_text("\n".join(lines))
    return folder / "node.toml"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--seconds", type=float, default=620)
    args = parser.parse_args()
    bundle = at_one_hertz(args.bundle)
    with TemporaryDirectory() as name, embedded_broker() as broker:
        command = [sys.executable, "-P", "-m", "oddmote.cli", "node", "--broker", str(broker)]
        command += ["--config", write_config(Path(name), bundle)]
        store = open_store(Path(name, "gateway"), create=True)
        gateway = Gateway(broker, store, "default", bundle)
        with closing(gateway), subprocess.Popen(command) as node:
            marks: list[tuple[float, int, int]] = []
            try:
                for seconds in (WARM_UP, args.seconds):
                    until = monotonic() + seconds
                    while monotonic() < until:
                        gateway.poll(0.5)
                    marks.append(counters(node.pid))
            finally:
                node.terminate()
    (cpu, written, _), (cpu_after, written_after, peak) = marks
    print(f"{peak / 1024:.0f} MiB resident at most")
    print(f"{(cpu_after - cpu) / args.seconds:.2%} of a core")
    print(f"{(written_after - written) / args.seconds * 86_400 / 1e6:.1f} MB written a day")


if __name__ == "__main__":
    main()
