"""What a recording says about each channel: its resolution, and how long it may sit or lapse."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import asdict, replace

from ...core.arrays import Floats, Ints
from ...core.manifest import Channel
from ...gateway.checks import default_patience
from ..data.recording import Track

MARGIN = 3  # times the longest healthy gap, and the longest healthy run
REST = 0.005  # of its time at one end of its scale, for that to be a place of rest
ODD = 2  # this many of the very longest are taken for faults in the recording


def describe(
    track: Track, declared: Mapping[str, Channel], tick: int, odd: int = ODD
) -> tuple[Channel, ...]:
    """`declared` holds the units and valid ranges that the user gave, by channel name."""
    channels: list[Channel] = []
    for name, column in zip(track.channels, track.values.T, strict=True):
        channel = _overruled(track.declared.get(name, Channel(name)), declared.get(name))
        valid = (column >= channel.low) & (column <= channel.high)
        values = column[valid] if valid.any() else np.zeros(1)
        resolution = channel.resolution or resolution_of(values)
        low, high = plausible(values, resolution)
        rests = {
            float(end) for end in (values.min(), values.max()) if np.mean(values == end) > REST
        }
        channels.append(
            replace(
                channel,
                unit=channel.unit or track.units.get(name, ""),
                resolution=resolution,
                deviation=float(values[(values >= low) & (values <= high)].std()),
                typical=float(np.median(values)),
                stuck_after=_stuck_after(column[valid], np.flatnonzero(valid), list(rests), odd),
                rests=tuple(sorted(rests)),
                missing_after=patience(track.times[valid], tick, odd),
            )
        )
    return tuple(channels)


def _overruled(own: Channel, given: Channel | None) -> Channel:
    """What the node declared, except where an option says otherwise."""
    unset = asdict(Channel(own.name))
    return replace(own, **{k: v for k, v in asdict(given or own).items() if v != unset[k]})


def resolution_of(values: Floats) -> float:
    """The smallest step between values. A flat channel has none: 1% of its level stands in."""
    steps = np.diff(np.unique(values))
    steps = steps[steps > 1e-9 * np.abs(values).max()]  # smaller ones are rounding
    # The one step of a channel that is flat but for a glitch is the glitch's size.
    if len(steps) < 2 and np.mean(values == np.median(values)) > 0.995:
        return min([float(abs(np.median(values))) / 100 or 1.0, *steps.tolist()])
    return float(steps.min()) if len(steps) else float(abs(values[0])) / 100 or 1.0


def plausible(values: Floats, resolution: Floats | float) -> tuple[Floats, Floats]:
    """Bounds for each column, outside which a value is a glitch that must not be learned."""
    low, high = np.quantile(values, [0.005, 0.995], axis=0, method="nearest")
    margin = 2 * np.maximum(high - low, resolution)
    return low - margin, high + margin


def patience(times: Ints, tick: int, odd: int) -> int:
    return max(default_patience(tick), MARGIN * _longest_healthy(np.diff(times), odd))


def _stuck_after(values: Floats, rows: Ints, rests: list[float], odd: int) -> int | None:
    """In readings, missing ones included, as the node counts."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    runs = np.diff(rows[starts], append=rows[-1:] + 1)[~np.isin(values[starts], rests)]
    if len(runs) <= 20:  # it has shown too little to tell
        return None
    limit = MARGIN * _longest_healthy(runs, odd) + 8
    return limit if limit < len(rows) / 2 else None


def _longest_healthy(lengths: Ints, odd: int) -> int:
    return int(np.sort(lengths)[-odd - 1]) if len(lengths) > odd else 0
