"""Runs a local command when the node itself sees trouble, with no need of a gateway."""

import logging
import os
from threading import Thread

import numpy as np

from ..core.arrays import Bools
from ..core.errors import InputError
from ..core.manifest import SphereSpec
from ..core.reports import Health, Reports
from ..core.times import SECOND, iso
from .guard import sphere_points
from .sources.streams import run_briefly

log = logging.getLogger(__name__)

CALM = 10  # frames without trouble that end an alarm
CLEAR = 3  # times the threshold, which one healthy frame in a thousand passes
TIMEOUT = 30 * SECOND


class AlarmCommand:
    """The command runs once as an alarm starts, and never beside itself."""

    def __init__(self, command: tuple[str, ...], node: str) -> None:
        self._command, self._node = command, node
        self._calm = CALM
        self._thread: Thread | None = None

    def watch(self, reports: Reports, sphere: SphereSpec | None) -> None:
        # A value is missing too often to ring a bell for.
        flags = reports.flags[reports.flags["health"] > Health.MISSING]
        troubled = _clear_outliers(reports, sphere) if sphere else np.zeros(len(reports), bool)
        troubled[flags["row"]] = True
        rows = np.append(-1 - self._calm, np.flatnonzero(troubled))
        starts, self._calm = rows[1:][np.diff(rows) > CALM], len(reports) - 1 - int(rows[-1])
        if not len(starts) or (self._thread and self._thread.is_alive()):
            return
        own, score = flags[flags["row"] == starts[0]], reports.frames["score"][starts[0]]
        facts = {
            "NODE": self._node,
            "TIME": iso(reports.times[starts[:1]])[0],
            "KIND": Health(own["health"].max()).name.lower() if len(own) else "unusual",
            "CHANNELS": ",".join(reports.channels[int(i)] for i in own["channel"]),
            "SCORE": "" if np.isnan(score) else f"{score:g}",
        }
        # Not a daemon, so that it finishes even if the input has just ended.
        self._thread = Thread(target=self._run, args=[facts], name="alarm")
        self._thread.start()

    def _run(self, facts: dict[str, str]) -> None:
        log.info("alarm at %s: %s %s", facts["TIME"], facts["KIND"], facts["CHANNELS"])
        env = os.environ | {f"ODDMOTE_{name}": value for name, value in facts.items()}
        try:
            run_briefly(self._command, TIMEOUT, env)
        except (OSError, InputError) as error:
            log.warning("the alarm command failed: %s", error)


def _clear_outliers(reports: Reports, sphere: SphereSpec) -> Bools:
    """A high score alone also comes with a change of operating mode."""
    frames = reports.frames
    points = sphere_points(frames["code"].astype(float), frames["residual"].astype(float))
    strange = np.linalg.norm(points, axis=1) > sphere.reach
    return strange & (frames["score"] > CLEAR * sphere.threshold)
