"""Runs a local command when the node itself sees trouble, with no need of a gateway."""

import logging
import os
from collections import deque
from collections.abc import Sequence
from threading import Lock, Thread
from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools
from ..core.errors import InputError
from ..core.limits import LIMIT
from ..core.manifest import NodeSpec
from ..core.reports import Health, Reports
from ..core.times import SECOND, iso
from .guard import sphere_points
from .sources.streams import run_briefly

log = logging.getLogger(__name__)

CALM = 10  # frames without trouble that end an alarm
CLEAR = 3  # times the threshold, which one healthy frame in a thousand passes
TIMEOUT = 30 * SECOND
WAITING = 16  # broken limits that wait for the command; beyond that the oldest are passed over


class Broken(NamedTuple):
    """A plain limit that a channel has just broken."""

    time: int
    channel: str
    limit: str  # in words


class AlarmCommand:
    """The command runs once as an alarm starts, and never beside itself. A broken limit is
    an alarm of its own, and waits its turn."""

    def __init__(self, command: tuple[str, ...], node: str) -> None:
        self._command, self._node = command, node
        self._calm = CALM
        self._due, self._lock = deque[dict[str, str]](maxlen=WAITING), Lock()
        self._running = False

    def watch(self, reports: Reports, spec: NodeSpec | None, broken: Sequence[Broken] = ()) -> None:
        for time, channel, limit in broken:
            self._start(time, KIND=LIMIT, CHANNELS=channel, SCORE="", LIMIT=limit)
        # A value is missing too often to ring a bell for.
        flags = reports.flags[reports.flags["health"] > Health.MISSING]
        troubled = _clear_outliers(reports, spec) if spec else np.zeros(len(reports), bool)
        troubled[flags["row"]] = True
        rows = np.append(-1 - self._calm, np.flatnonzero(troubled))
        starts, self._calm = rows[1:][np.diff(rows) > CALM], len(reports) - 1 - int(rows[-1])
        if not len(starts) or self._running:
            return
        own, score = flags[flags["row"] == starts[0]], reports.frames["score"][starts[0]]
        self._start(
            int(reports.times[starts[0]]),
            KIND=Health(own["health"].max()).name.lower() if len(own) else "unusual",
            CHANNELS=",".join(reports.channels[int(i)] for i in own["channel"]),
            SCORE="" if np.isnan(score) else f"{score:g}",
            LIMIT="",
        )

    def _start(self, time: int, **facts: str) -> None:
        with self._lock:
            self._due.append({"NODE": self._node, "TIME": iso(np.array([time]))[0], **facts})
            if not self._running:
                self._running = True
                # Not a daemon, so that it finishes even if the input has just ended.
                Thread(target=self._run_all, name="alarm", daemon=False).start()

    def _run_all(self) -> None:
        while True:
            with self._lock:
                if not self._due:
                    self._running = False
                    return
                facts = self._due.popleft()
            self._run(facts)

    def _run(self, facts: dict[str, str]) -> None:
        log.info("alarm at %s: %s %s", facts["TIME"], facts["KIND"], facts["CHANNELS"])
        env = os.environ | {f"ODDMOTE_{name}": value for name, value in facts.items()}
        try:
            run_briefly(self._command, TIMEOUT, env)
        except (OSError, InputError) as error:
            log.warning("the alarm command failed: %s", error)


def _clear_outliers(reports: Reports, spec: NodeSpec) -> Bools:
    """A high score alone also comes with a change of operating mode."""
    frames, sphere = reports.frames, spec.sphere
    points = sphere_points(
        frames["code"][:, : spec.code_size].astype(float), frames["residual"].astype(float)
    )
    strange = np.linalg.norm(points, axis=1) > sphere.reach
    return strange & (frames["score"] > CLEAR * sphere.threshold)
