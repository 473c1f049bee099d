"""Make regular readings of a node whose channels were recorded each at its own times."""

import logging
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from ...core.arrays import Floats, Ints
from ...core.times import LATEST, iso
from ...node.bridge import pace
from ...node.sampler import HOLD
from .excerpts import Excerpt

log = logging.getLogger(__name__)

Samples = tuple[Ints, Floats]  # of one channel, in time order

# Channels were read together unless merging them shortens the usual step below this share.
TOGETHER = 0.75


def regrid(node: str, excerpts: list[Excerpt], period: int | None, end: int) -> list[Excerpt]:
    """`end` is the whole recording's last time, up to which an unchanged value holds."""
    timings = {one.timing for one in excerpts}
    if "together" in timings or not all("time" in one.facts for one in excerpts):
        return excerpts
    changes = "changes" in timings
    if not (channels := _by_channel(excerpts, keep_missing=changes)):
        return excerpts
    heard = np.unique(np.concatenate([times for times, _ in channels.values()]))
    if changes:
        busiest = max(len(times) for times, _ in channels.values())
        period = period or pace.period_for((end - heard[0]) / busiest)
        grid = _grid(heard[0], end, period)
        values = pd.DataFrame({name: _held(own, grid) for name, own in channels.items()})
        values[grid > _ends(node, channels, heard, end)[_latest(heard, grid)]] = np.nan
    else:
        steps = {name: _usual_step(times) for name, (times, _) in channels.items()}
        fastest = min(filter(None, steps.values()), default=0)
        if _usual_step(heard) >= TOGETHER * fastest:
            return excerpts
        log.info("Node %r: its channels have times of their own, so each holds its value", node)
        grid = _grid(heard[0], heard[-1], period or fastest)
        values = pd.DataFrame(
            {name: _held(own, grid, HOLD * steps[name]) for name, own in channels.items()}
        )
    values = values.dropna(how="all")
    times = grid[values.index]
    facts = pd.concat([one.facts for one in excerpts]).sort_values("time", kind="stable")
    rows = _latest(np.asarray(facts["time"].astype(np.int64), np.int64), times)
    facts = facts.iloc[rows].assign(time=times)
    return [replace(excerpts[0], facts=facts, values=values.set_axis(facts.index))]


def _by_channel(excerpts: list[Excerpt], *, keep_missing: bool) -> dict[str, Samples]:
    pieces = defaultdict[str, list["pd.Series[float]"]](list)
    for one in excerpts:
        timed = one.values.set_axis(one.facts["time"].astype(np.int64))
        for name in timed.columns:
            pieces[name].append(timed[name] if keep_missing else timed[name].dropna())
    whole = {name: pd.concat(own).sort_index(kind="stable") for name, own in pieces.items()}
    return {
        name: (own.index.to_numpy(np.int64), np.asarray(own, np.float64))
        for name, own in whole.items()
        if own.count()
    }


def _usual_step(times: Ints) -> int:
    steps = np.diff(np.unique(times))
    return int(np.median(steps)) if len(steps) else 0


def _grid(first: int, last: int, period: int) -> Ints:
    """The multiples of the period, from the first that has a value to the first after the last."""
    return np.arange(-(-first // period), -(-last // period) + 1) * period


def _latest(times: Ints, moments: Ints) -> Ints:
    """For each moment, the index of the last time up to it, or -1."""
    return np.searchsorted(times, moments, "right") - 1


def _held(samples: Samples, moments: Ints, longest: int = LATEST) -> Floats:
    times, values = samples
    latest = _latest(times, moments)
    return np.where((latest >= 0) & (moments - times[latest] <= longest), values[latest], np.nan)


def _ends(node: str, channels: dict[str, Samples], heard: Ints, end: int) -> Ints:
    """For each time that the device was heard, until when its values hold, as a bridge judges."""
    silences, ends, longest = np.diff(heard, append=end), np.full(len(heard), LATEST), 0
    # Shorter silences neither end a device nor lengthen the patience.
    long = np.flatnonzero(pace.MARGIN * silences > pace.LEAST_PATIENCE)
    states = np.column_stack([_held(own, heard[long]) for own in channels.values()])
    for row, state in zip(long.tolist(), states.tolist(), strict=True):
        if not pace.at_rest(state):
            patience = pace.patience(longest, heard[row] - heard[0])
            if silences[row] > patience:
                ends[row] = heard[row] + patience
            longest = max(longest, min(silences[row], patience))
    if len(cut := heard[ends < LATEST]):
        message = "Node %r: gaps where it was silent for far longer than ever before: %d, from %s"
        log.info(message, node, len(cut), iso(cut[:1] // 10**6 * 10**6)[0])
    return ends
