"""A channel that has been beyond one of the user's plain limits for long enough."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...core.arrays import Ints
from ...core.limits import LIMIT, Breach, LimitRule, breaches_of, valid_values, with_limits
from ...core.manifest import Channel
from ...core.messages import Evidence
from ...core.times import to_datetime
from ..ingest.alignment import Part
from ..ingest.signals import Key
from .finding import Finding

Breaches = dict[str, dict[str, list[Breach]]]  # by node and channel


class LimitCheck:
    def __init__(
        self, breaches: Breaches, rules: Sequence[LimitRule], describe: Callable[[Key], Channel]
    ) -> None:
        """`describe` gives a channel with the limits that its own node has declared."""
        self._breaches, self._rules, self._describe = breaches, rules, describe
        self._limited: dict[str, tuple[tuple[str, ...], dict[int, Channel]]] = {}

    def channel(self, node: str, name: str) -> Channel:
        return with_limits(self._rules, node, self._describe((node, name)))

    def refresh(self, node: str) -> None:
        """Look up its channels' limits again, and forget the breaches of those that are gone."""
        self._limited.pop(node, None)
        for name, known in (own := self._breaches.get(node, {})).items():
            own[name] = breaches_of(self.channel(node, name), known)

    def run(self, part: Part, times: Ints) -> Iterator[Finding]:
        """`times` are those of the part's ticks."""
        node, readings = part.node, part.reports.readings
        for column, channel in self._limited_channels(part).items():
            own = self._breaches.setdefault(node, {})
            own[channel.name] = breaches_of(channel, own.get(channel.name, ()))
            rows = readings["row"].astype(np.int64)
            values = valid_values(part.reports, column, rows, readings["values"][:, column])
            for breach in own[channel.name]:
                for row, since, over in breach.follow(readings["time"].astype(np.int64), values):
                    evidence = Evidence(
                        node,
                        channel.name,
                        to_datetime(since),
                        float(values[row]),
                        unit=channel.unit,
                        limit=breach.limit,
                    )
                    yield Finding(int(times[rows[row]]), LIMIT, evidence, over)

    def _limited_channels(self, part: Part) -> dict[int, Channel]:
        names, known = part.reports.channels, self._limited.get(part.node)
        if known is None or known[0] != names:
            channels = enumerate(self.channel(part.node, name) for name in names)
            known = self._limited[part.node] = names, {i: c for i, c in channels if c.limits}
        return known[1]
