"""A channel that its own node has flagged as missing, stuck or out of its valid range."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import Ints
from ...core.manifest import Channel, NodeSpec
from ...core.messages import Evidence
from ...core.reports import Health
from ...core.times import to_datetime
from ..ingest.alignment import Part
from .finding import Finding, Gaps, default_patience

MISSING, STUCK, OUT_OF_RANGE = (flag.name.lower() for flag in list(Health)[1:])


@dataclass
class Condition:
    """What is remembered of a channel that has ever been flagged."""

    missing_since: int | None = None
    raised: set[str] = field(default_factory=set[str])  # the kinds that are not over
    gaps: Gaps = field(default_factory=Gaps)


class FlagCheck:
    def __init__(self, nodes: dict[str, dict[str, Condition]], specs: Mapping[str, NodeSpec]):
        self._nodes, self._specs = nodes, specs

    def run(self, part: Part, times: Ints) -> Iterator[Finding]:
        """`times` are those of the part's ticks."""
        conditions, flags = self._nodes.get(part.node, {}), part.reports.flags
        if not conditions and not len(flags):
            return
        spec = self._specs.get(part.node)
        known = {channel.name: channel for channel in spec.channels} if spec else {}
        names = part.reports.channels or tuple(known)
        indices: list[int] = np.unique(flags["channel"]).tolist()
        flagged = {names[i]: i for i in indices if i < len(names)}
        for name in sorted({*conditions, *flagged}):
            condition = self._nodes.setdefault(part.node, {}).setdefault(name, Condition())
            if name in flagged or condition.raised or condition.missing_since is not None:
                # A channel that the node no longer has is missing, and has not recovered.
                health = np.full(len(times), Health.OK if name in names else Health.MISSING)
                own = flags[flags["channel"] == flagged.get(name, -1)]
                health[own["row"]] = own["health"]
                channel = known.get(name, Channel(name))
                yield from _missing(part, channel, condition, health == Health.MISSING, times)
                yield from _wrong(part, channel, condition, health, times)
            else:
                condition.gaps.readings += len(times)


def _missing(
    part: Part, channel: Channel, condition: Condition, absent: np.ndarray, times: Ints
) -> Iterator[Finding]:
    least = channel.missing_after or default_patience(part.reports.period)
    carried, values_before = condition.missing_since, np.append(0, np.cumsum(~absent))
    edges = np.flatnonzero(np.diff(absent, prepend=False, append=False)).reshape(-1, 2).tolist()
    if (carried is not None or MISSING in condition.raised) and not absent[0]:
        edges.insert(0, [0, 0])
    condition.missing_since = None
    for start, stop in edges:
        since = carried if carried is not None and start == 0 else int(times[start])
        evidence = Evidence(part.node, channel.name, to_datetime(since), unit=channel.unit)
        patience = condition.gaps.patience(reading := int(values_before[start]), least)
        due = max(start, int(times.searchsorted(since + patience)))
        if patience and due < stop and MISSING not in condition.raised:
            condition.raised.add(MISSING)
            yield Finding(int(times[due]), MISSING, evidence)
        if stop == len(times):
            condition.missing_since = since
            continue
        if MISSING in condition.raised:
            condition.raised.remove(MISSING)
            yield Finding(int(times[stop]), MISSING, evidence, over=True)
        if times[stop] - since > least / 2:
            condition.gaps.note(reading, int(times[stop]) - since)
    condition.gaps.readings += int(values_before[-1])


def _wrong(
    part: Part, channel: Channel, condition: Condition, health: Ints, times: Ints
) -> Iterator[Finding]:
    """A missing value says nothing about whether the channel is still stuck or out of range."""
    rows = np.flatnonzero(health != Health.MISSING)
    for kind, flag in ((STUCK, Health.STUCK), (OUT_OF_RANGE, Health.OUT_OF_RANGE)):
        for row in rows[np.diff(health[rows] == flag, prepend=kind in condition.raised)].tolist():
            condition.raised ^= {kind}
            time, actual = int(times[row]), _reading(part, row, channel.name)
            evidence = Evidence(
                part.node, channel.name, to_datetime(time), actual, unit=channel.unit
            )
            yield Finding(time, kind, evidence, over=kind not in condition.raised)


def _reading(part: Part, row: int, channel: str) -> float | None:
    readings, channels = part.reports.readings, part.reports.channels
    values = readings["values"][readings["row"] == row]
    if not len(values) or channel not in channels:
        return None
    value = float(values[-1, channels.index(channel)])
    return value if np.isfinite(value) else None
