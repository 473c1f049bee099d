"""A channel that is mostly zero, and stays so while others of its name do not: a blocked gauge."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.channel_kinds import MOSTLY_ZERO
from ...core.messages import Evidence
from ...core.times import to_datetime
from ..ingest.conversion import kin
from ..ingest.signals import Signals, Ticks
from .finding import Finding
from .health import STUCK

# By node and channel: the wet ticks that it has missed in a row, and the time of the first.
DryRuns = dict[str, dict[str, tuple[int, int]]]


def missed_in_a_row(amounts: Floats, before: Ints) -> Ints:
    """For channels of one name, (ticks, channels): the ticks since each last gave anything, in
    which it gave nothing while at least half of the others that reported did."""
    wet, known = np.abs(amounts) > 0, ~np.isnan(amounts)
    others_wet, others = wet.sum(axis=1, keepdims=True), known.sum(axis=1, keepdims=True) - 1
    count = before + (known & ~wet & (others_wet > 0) & (2 * others_wet >= others)).cumsum(axis=0)
    return count - np.maximum.accumulate(wet * count)


def find_dry_runs(runs: DryRuns, signals: Signals, ticks: Ticks) -> Iterator[Finding]:
    """`ticks` hold the channels as they were read."""
    for columns in kin(signals.described, MOSTLY_ZERO):
        keys, amounts = [signals.keys[i] for i in columns], ticks.signals[:, columns]
        before = [runs.get(node, {}).get(name, (0, 0)) for node, name in keys]
        counts = missed_in_a_row(amounts, np.array([count for count, _ in before]))
        for i, (node, name) in enumerate(keys):
            channel, (count, since) = signals.described[columns[i]], before[i]
            for row in np.flatnonzero(np.diff(counts[:, i], prepend=count)).tolist():
                time, count = int(ticks.times[row]), int(counts[row, i])
                since = time if count == 1 else since
                if count in (0, channel.dry_after):
                    usual = (
                        round(float(np.nanmedian(np.delete(amounts[row], i))), 6) if count else 0
                    )
                    evidence = Evidence(node, name, to_datetime(since), 0.0, usual, channel.unit)
                    yield Finding(time, STUCK, evidence, over=not count)
            runs.setdefault(node, {})[name] = count, since
