"""Sites for the tests of nodes and operations: one behind TLS, and a gateway in a thread."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event

from msgspec.structs import replace

from harness import free_port, listens, oddmote, program, wait_for
from oddmote.core.broker import Broker
from oddmote.core.bundle import Bundle
from oddmote.gateway.runtime.service import Gateway
from oddmote.gateway.store import open_store


class SecureSite:
    """What `oddmote init` writes, with Mosquitto running on it."""

    def __init__(self, processes, folder, nodes):
        self.folder, self.port = folder, free_port()
        oddmote("init", folder, "--port", self.port, *(f"--node={node}" for node in nodes))
        self._processes = processes
        self.start()

    def start(self):
        config = self.folder / "broker" / "mosquitto.conf"
        self.mosquitto = self._processes.start(program("mosquitto"), "-c", config)
        wait_for(lambda: listens(self.port), "Mosquitto")

    def stem(self, who):
        own = (self.folder / who).is_dir()
        return self.folder / who / who if own else self.folder / "nodes" / who / "node"

    def config(self, who):
        return ["--config", self.stem(who).with_suffix(".toml")]

    def broker(self, who, host="localhost"):
        stem = self.stem(who)
        files = stem.parent / "ca.crt", stem.with_suffix(".crt"), stem.with_suffix(".key")
        return Broker.parse(f"mqtts://{host}:{self.port}", *files)


@contextmanager
def running_gateway(url, state, bundle=None):
    """Yields its history."""
    stop, started = Event(), []

    def serve():
        store = open_store(state, create=True)
        with closing(Gateway(Broker.parse(url), store, "default", bundle, grace=1)) as gateway:
            while not stop.is_set():
                gateway.poll(0.05)
                if gateway.link.ready and not started:
                    started.append(gateway.history)

    with ThreadPoolExecutor(1) as pool:
        thread = pool.submit(serve)
        try:
            yield wait_for(lambda: started or (thread.done() and thread.result()), "a gateway")[0]
        finally:
            stop.set()
            thread.result()


def stored_times(history, node):
    """Of a node's reports, in the order of their arrival."""
    return [
        time for _, batch in history.batches(node=node) for time in batch.reports.times.tolist()
    ]


def start_node(processes, *options):
    """One that waits for `feed`."""
    return processes.oddmote("node", *options, stdin=subprocess.PIPE, bufsize=0)


def feed(node, *lines):
    text = "".join(line if isinstance(line, str) else json.dumps(line) + "\n" for line in lines)
    with open(node.stdin.fileno(), "w", closefd=False) as pipe:
        pipe.write(text)


def variant(bundle, files=(), **changes):
    """The same models under another id, with these changes to the manifest."""
    watch = replace(bundle.manifest.watch, budget=bundle.manifest.watch.budget + 1)
    manifest = replace(bundle.manifest, **{"watch": watch} | changes)
    return Bundle(manifest, bundle._files | dict(files))
