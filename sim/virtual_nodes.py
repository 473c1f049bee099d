"""Simulated nodes' connections, in as many processes as they need."""

import multiprocessing
import signal
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from time import monotonic

from ..core.broker import Broker
from ..core.errors import OddmoteError
from ..core.reports import Reports
from ..node.outbox import Outbox
from ..node.uplink import Uplink

PER_PROCESS = 250  # paho's connections fail silently at about 330 in one process
STALL = 30.0  # seconds without progress


class VirtualNodes:
    """Each node has its own outbox and connection."""

    def __init__(self, nodes: Sequence[str], broker: Broker, site: str, bundle: str) -> None:
        self.bytes_sent = 0
        self._groups: dict[Connection, Sequence[str]] = {}
        self._processes: list[BaseProcess] = []
        context = multiprocessing.get_context("spawn")  # a fork would copy other threads' locks
        for start in range(0, len(nodes), PER_PROCESS):
            (ours, theirs), group = context.Pipe(), nodes[start : start + PER_PROCESS]
            process = context.Process(target=_serve, args=(theirs, group, broker, site, bundle))
            process.start()
            theirs.close()
            self._groups[ours] = group
            self._processes.append(process)
        self._busy = set(self._groups)

    def put(self, stretch: Mapping[str, Reports]) -> None:
        for pipe, group in self._groups.items():
            pipe.send({node: stretch[node] for node in group if node in stretch})
        self._busy = set(self._groups)

    def is_done(self) -> bool:
        """Whether every node is connected, and all its reports are acknowledged."""
        for pipe in [pipe for pipe in self._busy if pipe.poll()]:
            try:
                answer: int | str = pipe.recv()
            except EOFError:
                answer = "a process of simulated nodes has died"
            if isinstance(answer, str):
                raise OddmoteError(answer)
            self.bytes_sent += answer
            self._busy.remove(pipe)
        return not self._busy

    def close(self) -> None:
        for pipe in self._groups:
            pipe.close()
        for process in self._processes:
            process.join()


def _serve(pipe: Connection, nodes: Sequence[str], broker: Broker, site: str, bundle: str) -> None:
    """Answer each stretch with the bytes that it took, or with what went wrong."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends with its pipe
    with ExitStack() as stack, suppress(EOFError, ConnectionError):
        uplinks = {
            node: stack.enter_context(closing(Uplink(broker, site, node, Outbox(None), bundle)))
            for node in nodes
        }
        every, busy, asked = uplinks.values(), True, monotonic()
        while True:
            if pipe.poll(0.002 if busy else 0.1):
                for node, reports in pipe.recv().items():
                    uplinks[node].put(reports)
                busy, asked = True, monotonic()
            for uplink in every:
                uplink.poll(0)
            connected = all(one.link.ready for one in every)
            if busy and connected and not any(len(one.outbox) for one in every):
                pipe.send(sum(one.bytes_sent for one in every))
                busy = False
                for uplink in every:
                    uplink.bytes_sent = 0
            elif busy and monotonic() - max(asked, *(one.last_progress for one in every)) > STALL:
                trouble = (
                    "reports do not reach the gateway through" if connected else "cannot connect to"
                )
                pipe.send(f"{trouble} {broker}")
                return
