"""Why an injected fault was not caught, as far as the replay shows."""

import numpy as np

from ...core.arrays import Floats
from ...core.times import from_datetime
from ...gateway.display.wording import headline
from ...gateway.store.thinning import Traces
from ...training.data import Recording
from ...training.faults import Fault
from ..runs import Run


def cause_of_miss(fault: Fault, run: Run) -> str:
    """The first cause that holds."""
    values = _readings(fault, run.recording)
    if not np.isfinite(values).any():
        return "The channel had no readings then."
    if run.untouched and np.array_equal(values, _readings(fault, run.untouched.recording), True):
        return "It changed no reading, since the channel did not move then anyway."
    own = [one for one in run.incidents if fault.node in one.nodes]
    for one in (one for one in own if fault.start <= from_datetime(one.opened) < fault.stop):
        if one.nodes[0] != fault.node:
            return f"An incident opened, but it blamed {one.nodes[0]} first."
        if fault.channel in one.channels:
            return f"It is named in an incident ({headline(one)}) that opens without it too."
    for one in (one for one in own if from_datetime(one.opened) < fault.start):
        ends = [
            e.until or one.closed
            for e in one.evidence
            if (e.node, e.channel) == (fault.node, fault.channel)
        ]
        if any(end is None or from_datetime(end) > fault.start for end in ends):
            return f"The channel was already in an incident ({headline(one)}), and none was added."
    blocks = (block for block in run.results.scores if block.node == fault.node)
    peak = Traces(blocks, fault.start, fault.stop).of("strain").values.max(initial=0)
    if not peak:
        return "The node was not watched then, or its limits were still being learned."
    if peak < 1:
        return (
            f"The node's highest score reached only {int(100 * peak)}% of its limit: "
            "the fault was too like what this channel does when healthy."
        )
    return (
        "One of the node's scores was over its limit, but that was laid on another channel or "
        "excused, as too small to matter or as a change in what is measured."
    )


def _readings(fault: Fault, recording: Recording) -> Floats:
    track = recording.tracks.get(fault.node)
    if track is None or fault.channel not in track.channels:
        return np.empty(0)
    return track.between(fault.start, fault.stop).values[:, track.channels.index(fault.channel)]
