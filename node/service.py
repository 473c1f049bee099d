"""The node as a process: it owns the input, the clock and the state folder."""

import logging
import math
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from queue import Queue
from threading import Thread
from time import monotonic, time_ns

import numpy as np

from ..core.bundle import Bundle
from ..core.errors import InputError, OddmoteError
from ..core.link import Broker
from ..core.manifest import Channel
from ..core.messages import MAX_CHANNELS
from ..core.process import sole_use, stop_on_signals
from .agent import Agent, LearningAgent, ScoringAgent
from .jsonlines import MAX_LINE, Reading, parse_line
from .outbox import Outbox
from .uplink import Uplink

log = logging.getLogger(__name__)

GIVE_UP = 30.0  # seconds with no acknowledgement, once the input has ended
QUEUE = 2048  # readings between the input's thread and this one


def run_node(node: str, broker: Broker, site: str, state: Path, bundle: Bundle | None) -> None:
    """Report standard input until it ends and is delivered, or until a signal."""
    agent: Agent = ScoringAgent(bundle, node) if bundle else LearningAgent([])
    stop = stop_on_signals()
    with (
        sole_use(state, "node"),
        closing(Uplink(broker, site, node, Outbox(state / "outbox.db"), agent.bundle)) as uplink,
    ):
        log.info("node %s of site %s, with %s", node, site, agent.bundle or "no model: learning")
        queue = Queue[Reading | None](QUEUE)
        Thread(target=_read_input, args=(queue, uplink), daemon=True).start()
        ended = math.inf
        while True:
            stopping = stop.is_set()
            taken = [queue.get_nowait() for _ in range(queue.qsize())]
            if readings := [reading for reading in taken if reading]:
                agent = _with_room_for(readings, agent)
                _feed(agent, readings, uplink)
            if None in taken:
                ended = monotonic()
            if stopping or (ended < math.inf and not len(uplink.outbox)):
                return
            if monotonic() - max(ended, uplink.last_progress) > GIVE_UP:
                raise OddmoteError(
                    f"no gateway of site {site!r} answered on {broker} for {GIVE_UP:g} s; "
                    f"{len(uplink.outbox):,} reports stay in {state} for the next run"
                )
            uplink.poll(0.5 if queue.empty() else 0)


def _read_input(queue: Queue[Reading | None], uplink: Uplink) -> None:
    # Python cannot exit while a thread is blocked on sys.stdin's own buffer.
    stream = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), b""), 1):
        try:
            if line.strip():
                queue.put(parse_line(line, time_ns() // 1000))
                if queue.qsize() == 1:
                    uplink.link.wake()
        except InputError as error:
            log.warning("skipped line %d: %s", number, error)
            while line and not line.endswith(b"\n"):
                line = stream.readline(MAX_LINE)
    queue.put(None)
    uplink.link.wake()


def _with_room_for(readings: Sequence[Reading], agent: Agent) -> Agent:
    """A learning node takes on each channel that it meets."""
    if agent.bundle:
        return agent
    met = (name for reading in readings for name in reading.values)
    names = list(dict.fromkeys([*agent.channels, *met]))
    if len(names) > MAX_CHANNELS:
        raise InputError(f"the input has more than {MAX_CHANNELS} channels")
    return LearningAgent([*map(Channel, names)]) if len(names) > len(agent.channels) else agent


def _feed(agent: Agent, readings: Sequence[Reading], uplink: Uplink) -> None:
    times = np.array([reading.time for reading in readings])
    rows = [[reading.values.get(name, math.nan) for name in agent.channels] for reading in readings]
    if reports := agent.feed(times, np.array(rows)):
        uplink.put(reports)
