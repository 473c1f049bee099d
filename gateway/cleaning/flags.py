"""Which values the incidents, and people's verdicts on them, speak against."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...core.limits import LIMIT
from ...core.messages import Evidence, Incident
from ...core.times import LATEST, from_datetime
from ..evidence.health import MISSING, OUT_OF_RANGE, STUCK
from ..evidence.presence import OFFLINE
from ..store.feedback import Verdict
from .extent import Suspicion
from .series import Flag, Series

ABSENT = (MISSING, OFFLINE)


def judgement(verdict: Verdict) -> tuple[Flag, str]:
    """The flag and the reason that an incident gives to its values."""
    incident, kind = verdict.incident, verdict.kind or verdict.incident.kind
    told = f"{kind}, incident {incident.id}"
    if kind in ABSENT:
        return Flag.MISSING, told
    if verdict.false:
        return Flag.GOOD, f"false alarm, incident {incident.id}"
    if kind in (STUCK, OUT_OF_RANGE):  # which no event causes, and no acceptance mends
        return Flag.FAILED, told
    if verdict.accepted:
        return Flag.GOOD, f"new normal, incident {incident.id}"
    if verdict.kind:
        return Flag.FAILED, told
    if kind == LIMIT or incident.scope == "event":
        return Flag.GOOD, f"{LIMIT if kind == LIMIT else 'event'}, incident {incident.id}"
    return Flag.FAILED if incident.severity == "major" else Flag.SUSPECT, told


def flag_plainly(series: Series, verdicts: Iterable[Verdict]) -> list[Suspicion]:
    """Mark what needs no estimate. Returns the faults whose extent is still to be found."""
    values, channel = series.values, series.channel
    series.mark(np.flatnonzero(np.isnan(values)), Flag.MISSING, MISSING)
    outside = (values < channel.low) | (values > channel.high)
    series.mark(np.flatnonzero(outside), Flag.FAILED, OUT_OF_RANGE)
    suspicions: list[Suspicion] = []
    for verdict in verdicts:
        incident, (flag, reason) = verdict.incident, judgement(verdict)
        kind = verdict.kind or incident.kind
        for evidence in _evidence(incident, series):
            end = evidence.until or incident.closed
            times = from_datetime(evidence.since), from_datetime(incident.opened)
            # An incident has the times of ticks, and a reading may be half a tick off.
            edges = np.array([*times, from_datetime(end) + series.period if end else LATEST])
            since, opened, stop = series.times.searchsorted(edges - series.period // 2).tolist()
            rows = np.arange(since, stop, dtype=np.int64)
            if flag is Flag.MISSING:
                series.mark(rows[np.isnan(values[rows])], flag, reason)
            elif flag is Flag.GOOD:
                series.mark(rows, flag, reason)
            elif kind == OUT_OF_RANGE and outside[rows].any():
                series.mark(rows[outside[rows]], flag, reason)
            elif len(rows):
                own = flag if evidence.channel else Flag.SUSPECT  # it may be any of its node's
                extent = since, max(since, opened), stop
                suspicions.append(Suspicion(kind, own, reason, *extent, bool(verdict.kind)))
    return suspicions


def _evidence(incident: Incident, series: Series) -> Iterator[Evidence]:
    """A large incident lists only its first channels."""
    if series.node not in incident.nodes:
        return
    name = series.channel.name
    own = [one for one in incident.evidence if one.node == series.node]
    yield from (one for one in own if one.channel in (None, name))
    if not own and name in (incident.channels or [name]):
        yield Evidence(series.node, None, incident.opened)
