"""What `train` does: say what the recording holds, train on it, and write the bundle."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ..core.bundle import Bundle
from ..core.channel_kinds import ANGLE, HELD, MOSTLY_ZERO, STATE, TOTAL
from ..core.manifest import Manifest
from ..core.times import spoken, to_datetime
from . import checkpoint
from .data import Recording
from .data.merge import own_periods
from .pipeline import train
from .progress import progress_bars
from .settings import Settings

GAP = 10  # periods without a reading
LISTED = 5
JUDGED = {
    TOTAL: "judged by its rate",
    ANGLE: "359° is next to 1°",
    STATE: "any change is healthy",
    HELD: "it repeats until it changes",
    MOSTLY_ZERO: "any amount is healthy",
}


def make_bundle(recording: Recording, settings: Settings, out: Path) -> Bundle:
    out.parent.mkdir(parents=True, exist_ok=True)  # better to fail now than after the work
    print(survey(recording), flush=True)
    with progress_bars():
        draft = train(recording, settings)
    checkpoint.save(draft, out)
    bundle = draft.bundle()
    print(*kinds_of(bundle.manifest), sep="\n")
    print(f"Bundle {bundle.id}: {out}", flush=True)
    return bundle


def survey(recording: Recording) -> str:
    """The span, the periods, the gaps and the flat channels."""
    tracks, period = recording.tracks, recording.period
    first, last = (
        f"{to_datetime(t):%Y-%m-%d %H:%M}" for t in (recording.start, recording.stop - period)
    )
    channels = sum(len(track.channels) for track in tracks.values())
    lines = [
        f"Nodes: {len(tracks)}, channels: {channels}, a reading every {spoken(period)}",
        f"Span: {spoken(recording.stop - recording.start)}, from {first} to {last} UTC",
    ]
    periods = own_periods(recording)
    for own in sorted(set(periods.values())):
        nodes = [node for node in periods if periods[node] == own]
        fate = "watched at that pace" if own > period else f"one in {spoken(period)} is compared"
        lines.append(f"Another period: a reading every {spoken(own)} on {_few(nodes)} ({fate})")
    gaps: list[tuple[int, str]] = []
    flat: list[str] = []
    for node, track in tracks.items():
        times = np.concatenate([[recording.start], track.times, [recording.stop]])
        for row in np.flatnonzero(np.diff(times) > GAP * periods.get(node, period)).tolist():
            length = int(times[row + 1] - times[row])
            gaps.append(
                (
                    length,
                    f"{node} for {spoken(length)} from {to_datetime(times[row]):%Y-%m-%d %H:%M}",
                )
            )
        varies = np.fmax.reduce(track.values) > np.fmin.reduce(track.values)
        flat += [f"{node} {track.channels[i]}" for i in np.flatnonzero(~varies).tolist()]
    longest_first = [text for _, text in sorted(gaps, reverse=True)]
    for title, items in (("Gaps", longest_first), ("Flat channels", flat)):
        lines.append(f"{title}: {_few(items)}")
    return "\n".join(lines)


def kinds_of(manifest: Manifest) -> list[str]:
    """What was decided of each channel. A name stands alone if it has that kind on every node."""
    nodes = defaultdict[str, dict[str, str]](dict)
    for spec in manifest.nodes:
        for channel in spec.channels:
            nodes[channel.name][spec.name] = channel.kind
    lines: list[str] = []
    for kind, meaning in JUDGED.items():
        items: list[str] = []
        for name, kinds in nodes.items():
            chosen = [node for node in kinds if kinds[node] == kind]
            items += [name] if len(chosen) == len(kinds) else [f"{n}/{name}" for n in chosen]
        lines += [f"  {kind} ({meaning}): {_few(items, 4 * LISTED)}"] if items else []
    title = "Kinds of channel, which --channel-kind overrules:"
    return [title, *lines] if lines else [f"{title} all are levels"]


def _few(items: list[str], most: int = LISTED) -> str:
    more = f", and {len(items) - most:,} more" if len(items) > most else ""
    return f"{', '.join(items[:most]) or 'none'}{more}"
