"""Join the excerpts of all tables into one recording."""

import logging
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from ...core.arrays import Ints
from ...core.errors import InputError
from ...core.times import MINUTE, SECOND, iso
from ...node.agent import SAME_PACE
from .excerpts import Excerpt
from .options import DataOptions
from .recording import Labels, Recording, Track
from .regrid import regrid

log = logging.getLogger(__name__)


def merge(excerpts: list[tuple[str, Excerpt]], options: DataOptions) -> Recording:
    """Make a recording of excerpts, each with the name of its node."""
    by_node = defaultdict[str, list[Excerpt]](list)
    for node, one in excerpts:
        by_node[node].append(one)
    tracks: dict[str, Track] = {}
    states: list[pd.DataFrame] = []
    clocks = (one.facts["time"].astype(np.int64) for _, one in excerpts if one.timing == "changes")
    end = max((int(clock.max()) for clock in clocks), default=0)
    for node, own in sorted(by_node.items()):
        facts, values = _in_time_order(regrid(node, own, options.period, end), options.period)
        values = values.dropna(axis="columns", how="all")
        if values.empty:
            log.warning("Dropped node %r, which has no numbers in %s", node, own[0].source)
            continue
        track = _track(node, facts, values, options)
        tracks[node] = replace(track, units=_units(node, own, track.channels))
        if "label" in facts:
            states.append(facts[["time", "label", "source"]].dropna())
    if not tracks:
        raise InputError(f"{excerpts[0][1].source} has no column of numbers to use as a channel.")
    channels = {channel for track in tracks.values() for channel in track.channels}
    if empty := {name for _, one in excerpts for name in one.values.columns} - channels:
        log.warning("Dropped the empty columns %s", ", ".join(sorted(empty)))
    period = options.period or _usual_period(list(tracks.values()))
    return Recording(tracks, period, _labels(pd.concat(states), options) if states else None)


def _units(node: str, excerpts: list[Excerpt], channels: tuple[str, ...]) -> dict[str, str]:
    units: dict[str, str] = {}
    for one in excerpts:
        for name, unit in one.units.items():
            if name in channels and units.setdefault(name, unit) != unit:
                raise InputError(
                    f"{one.source} has {name!r} of node {node!r} in {unit}, but another table has "
                    f"it in {units[name]}. Export them in one unit."
                )
    return units


def _in_time_order(
    excerpts: list[Excerpt], period: int | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A node's facts and values, indexed by line. The facts gain each row's source."""
    facts = pd.concat([one.facts for one in excerpts])
    values = pd.concat([one.values for one in excerpts])
    sources = pd.Categorical([one.source for one in excerpts])
    facts["source"] = sources.repeat([len(one.values) for one in excerpts])
    counted = [one.source for one in excerpts if "time" not in one.facts]
    if period and len(counted) == len(excerpts):
        # Each series of a table with a row for each value is counted by itself.
        alone = [tuple(one.values) if one.timing == "apart" else () for one in excerpts]
        series = np.repeat(
            [alone.index(own) for own in alone], [len(one.values) for one in excerpts]
        )
        facts["time"] = facts.groupby(series).cumcount().to_numpy() * period
    elif counted:
        raise InputError(f"{counted[0]} has no time column, unlike its node's other files.")
    facts["time"] = facts["time"].astype(np.int64)
    if facts["time"].is_monotonic_increasing:
        return facts, values
    order = np.argsort(facts["time"].to_numpy(), kind="stable")
    return facts.iloc[order], values.iloc[order]


def _track(node: str, facts: pd.DataFrame, values: pd.DataFrame, options: DataOptions) -> Track:
    times = facts["time"].to_numpy(np.int64)
    starts = np.flatnonzero(np.append(True, np.diff(times) > 0))
    if repeats := len(times) - len(starts):
        if options.repeats is None:
            _check_agreement(node, facts, values)
        if (values.groupby(times).count() > 1).any(axis=None):
            log.warning("Node %r: merged %d rows that repeat a time", node, repeats)
        how = options.repeats or "first"
        values = values.set_axis(times).groupby(level=0).transform(how).iloc[starts]
    truth = None
    if "truth" in facts:
        truth = np.logical_or.reduceat(facts["truth"].to_numpy(bool, na_value=False), starts)
    return Track(tuple(values.columns), times[starts], np.array(values, float, order="C"), truth)


def _check_agreement(node: str, facts: pd.DataFrame, values: pd.DataFrame) -> None:
    times: Ints = facts["time"].to_numpy(np.int64)
    first = values.groupby(times).transform("first")
    if len(clashes := np.argwhere(values.notna() & (values != first))):
        row, column = clashes[0]
        source, line = facts["source"].iloc[row], facts.index[row]
        raise InputError(
            f"{source}, line {line}: node {node!r} has two values of {values.columns[column]!r} "
            f"at {iso(times[[row]])[0]}: {first.iat[row, column]} and {values.iat[row, column]}. "
            "Give --node-column or --channel-column if a column tells the two apart, or "
            "--timezone if the clocks went back. Only if one sensor gave both, give --repeats "
            "first|last|mean."
        )


def _labels(states: pd.DataFrame, options: DataOptions) -> Labels | None:
    states = states.drop_duplicates(["time", "label"]).sort_values("time", kind="stable")
    clashes = states[states.duplicated("time")]
    if len(clashes) and options.repeats is None:
        source, line = clashes["source"].iloc[0], clashes.index[0]
        raise InputError(
            f"{source}, line {line}: --label names the whole site's state, but another row of "
            f"that time is not {clashes['label'].iloc[0]!r}. For marks on one node, use --truth."
        )
    states = states.drop_duplicates("time", keep="last" if options.repeats == "last" else "first")
    changes = states[states["label"] != states["label"].shift()]
    names = np.array(changes["label"].tolist(), np.str_)
    return Labels(changes["time"].to_numpy(np.int64), names) if len(names) else None


def own_periods(recording: Recording) -> dict[str, int]:
    """Of the nodes whose period is not the site's."""
    tracks = {node: track for node, track in recording.tracks.items() if len(track.times) > 1}
    periods = {node: _usual_period([track]) for node, track in tracks.items()}
    return {
        n: p for n, p in periods.items() if not 1 / SAME_PACE < p / recording.period < SAME_PACE
    }


def _usual_period(tracks: list[Track]) -> int:
    """The median step, moved to a round figure if the steps' own jitter reaches one."""
    steps = np.concatenate([np.diff(track.times) for track in tracks])
    if not len(steps):
        raise InputError("No node has two readings, so the period is unknown. Give --period.")
    median = int(np.quantile(steps, 0.5, method="lower", overwrite_input=True))
    steps -= median  # in place, as there is one for each reading of the site
    jitter = min(float(np.median(np.abs(steps, out=steps), overwrite_input=True)), 0.02 * median)
    rounded = (round(median / unit) * unit for unit in (MINUTE, SECOND, 100_000, 10_000, 1000))
    return next((period for period in rounded if abs(period - median) <= jitter), median)
