"""What `train` does: say what the recording holds, train on it, and write the bundle."""

from pathlib import Path

import numpy as np

from ..core.bundle import Bundle
from ..core.times import spoken, to_datetime
from . import checkpoint
from .data import Recording
from .pipeline import train
from .progress import progress_bars
from .settings import Settings

GAP = 10  # periods without a reading
LISTED = 5


def make_bundle(recording: Recording, settings: Settings, out: Path) -> Bundle:
    out.parent.mkdir(parents=True, exist_ok=True)  # better to fail now than after the work
    print(survey(recording), flush=True)
    with progress_bars():
        draft = train(recording, settings)
    checkpoint.save(draft, out)
    bundle = draft.bundle()
    print(f"Bundle {bundle.id}: {out}", flush=True)
    return bundle


def survey(recording: Recording) -> str:
    """The span, the gaps and the flat channels."""
    tracks, period = recording.tracks, recording.period
    first, last = (
        f"{to_datetime(t):%Y-%m-%d %H:%M}" for t in (recording.start, recording.stop - period)
    )
    channels = sum(len(track.channels) for track in tracks.values())
    lines = [
        f"Nodes: {len(tracks)}, channels: {channels}, a reading every {spoken(period)}",
        f"Span: {spoken(recording.stop - recording.start)}, from {first} to {last} UTC",
    ]
    gaps: list[tuple[int, str]] = []
    flat: list[str] = []
    for node, track in tracks.items():
        times = np.concatenate([[recording.start], track.times, [recording.stop]])
        for row in np.flatnonzero(np.diff(times) > GAP * period).tolist():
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
        more = f", and {len(items) - LISTED:,} more" if len(items) > LISTED else ""
        lines.append(f"{title}: {', '.join(items[:LISTED]) or 'none'}{more}")
    return "\n".join(lines)
