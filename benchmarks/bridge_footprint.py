"""A bridge's memory and CPU with a fleet of Zigbee devices, each with a model. Linux only.

    python benchmarks/bridge_footprint.py BUNDLE [--devices N] [--seconds N]

Each device gets a copy of the bundle's first node, and speaks every 10 s through a Mosquitto on
loopback. The fleet learns, takes a deployment, runs, loses its gateway, and is restarted.
"""

import argparse
import json
import logging
import random
import socket
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep
from zipfile import ZipFile

from msgspec.structs import replace
from node_footprint import counters

from oddmote.core.bundle import Bundle, encoder_file, window_file
from oddmote.core.link import Broker, Link
from oddmote.core.rollout import Order
from oddmote.core.times import SECOND
from oddmote.gateway.runtime.service import Gateway
from oddmote.gateway.store import open_store
from oddmote.ops.fleet import Fleet

EVERY = 10  # seconds
PATIENCE = 180  # seconds for any one step


def copies(path: Path, names: list[str]) -> Bundle:
    manifest = Bundle.load(path).manifest
    with ZipFile(path) as archive:
        own = {file: archive.read(file(0)) for file in (encoder_file, window_file)}
    files = {file(i): content for i in range(len(names)) for file, content in own.items()}
    nodes = tuple(replace(manifest.nodes[0], name=name, neighbours=()) for name in names)
    return Bundle(replace(manifest, period=EVERY * SECOND, nodes=nodes), files)


def start(stack: ExitStack, *command: object) -> subprocess.Popen[bytes]:
    process = subprocess.Popen([*map(str, command)], stderr=subprocess.DEVNULL)
    stack.enter_context(process)
    stack.callback(process.terminate)
    return process


def deploy(broker: Broker, bundle: Bundle, names: list[str]) -> None:
    """To the nodes alone, since the copies make no model for a gateway."""
    with closing(Fleet(broker, "default", names, PATIENCE)) as fleet:
        parts = {n: fleet.upload(n, bundle.id, bundle.part(n).to_bytes()) for n in names}
        fleet.give({name: Order(run=release) for name, release in parts.items()})


def measure(stack: ExitStack, folder: Path, bundle: Bundle, seconds: float) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        broker = Broker("127.0.0.1", probe.getsockname()[1])
    config = f"listener {broker.port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 20000\n"
    (folder / "mosquitto.conf").write_text(config)
    start(stack, "mosquitto", "-c", folder / "mosquitto.conf")
    store = open_store(folder / "gateway", create=True)
    gateway = stack.enter_context(closing(Gateway(broker, store, "default", None)))
    hub = stack.enter_context(closing(Link(broker, ["nothing"])))
    command = [sys.executable, "-P", "-m", "oddmote.cli", "bridge", "--devices", "zigbee2mqtt"]
    names, channels = [n.name for n in bundle.manifest.nodes], bundle.manifest.nodes[0].channels
    command += ["--broker", broker, "--state", folder / "bridge", "--max-devices", len(names)]
    bridge, sent, began = start(stack, *command), 0, monotonic()

    def phase(name: str, done: Callable[[float], bool], *, with_gateway: bool = True) -> None:
        nonlocal sent
        since, (cpu, written, _) = monotonic(), counters(bridge.pid)
        while not done(took := monotonic() - since):
            if took > seconds + PATIENCE:
                sys.exit(f"gave up on: {name}")
            while sent < (monotonic() - began) / EVERY * len(names):
                state = {one.name: random.gauss(one.typical, one.deviation) for one in channels}
                payload = json.dumps(state | {"battery": 90, "linkquality": 80}).encode()
                hub.send(f"zigbee2mqtt/{names[sent % len(names)]}", payload)
                sent += 1
            gateway.poll(0.05) if with_gateway else sleep(0.05)
        cpu_after, written_after, peak = counters(bridge.pid)
        cost = (
            f"{(cpu_after - cpu) / took:4.0%} of a core, {(written_after - written) / 1e6:.1f} MB"
        )
        print(f"{name:22}{took:6.1f} s, {peak * 1024 / 1e6:.0f} MB at most, {cost} written")

    def settled(state: str, old_boots: frozenset[int] = frozenset()) -> bool:
        statuses = [status for _, status in gateway.history.nodes().values()]
        well = [
            s for s in statuses if s.state == state and s.backlog < 2 and s.boot not in old_boots
        ]
        return len(well) == len(names)

    phase("finding the devices", lambda _: settled("learning"))
    deployment = stack.enter_context(ThreadPoolExecutor(1)).submit(deploy, broker, bundle, names)
    phase("deployment", lambda _: deployment.done() and settled("ok"))
    deployment.result()
    phase("running", lambda took: took > seconds)
    phase("with no gateway", lambda took: took > seconds, with_gateway=False)
    boots = frozenset(status.boot for _, status in gateway.history.nodes().values())
    stopping = monotonic()
    bridge.terminate()
    bridge.wait()
    print(f"{'stopping':22}{monotonic() - stopping:6.1f} s")
    bridge = start(stack, *command)
    phase("restart and backlog", lambda _: settled("ok", boots))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--devices", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=60)
    args = parser.parse_args()
    logging.disable()  # the gateway would say of each node that it lacks its bundle
    bundle = copies(args.bundle, [f"device_{number}" for number in range(args.devices)])
    with TemporaryDirectory() as folder, ExitStack() as stack:
        measure(stack, Path(folder), bundle, args.seconds)


if __name__ == "__main__":
    main()
