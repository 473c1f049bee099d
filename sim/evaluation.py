"""How good a replay was, measured against whatever truth its recording has."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from msgspec import Struct

from ..core.arrays import Bools, Floats
from ..core.messages import Incident
from ..core.times import SECOND, WEEK, from_datetime
from ..gateway.results import Results, by_node
from ..training.data import Recording
from ..training.faults import Fault


class Catch(Struct, frozen=True):
    """An injected fault, and the incident that caught it, if one did."""

    fault: Fault
    incident: Incident | None

    @property
    def delay(self) -> int | None:
        return self.incident and from_datetime(self.incident.opened) - self.fault.start

    @property
    def named(self) -> bool:
        """An event needs the right scope, and a sensor's fault the right kind."""
        found = self.incident
        return found is not None and self.fault.kind.removeprefix("slow ") in (
            found.kind,
            found.scope,
        )


class Tally(Struct):
    injected: int
    caught: int
    named: int
    median_delay_s: float | None


class Summary(Struct, omit_defaults=True):
    """`summary.json`."""

    bundle: str  # empty for none
    nodes: int
    reports: int
    node_weeks: float
    incidents: int
    incidents_per_node_week: float
    share_of_time_in_incident: float
    state_accuracy: float | None = None
    auc: dict[str, float] | None = None  # of each score, against the truth
    faults: Tally | None = None
    faults_by_kind: dict[str, Tally] | None = None
    other_incidents: int | None = None  # that no injected fault explains
    payload_bytes: int | None = None


def first_incident(
    nodes: Collection[str],
    start: int,
    stop: int,
    incidents: Collection[Incident],
    untouched: Collection[Incident] = (),
    event: bool = False,
) -> Incident | None:
    """The first that opens during a fault and blames one of its nodes, unless such an incident
    opens at that time in the untouched replay as well. A sensor's node must be named first."""

    def blaming(among: Collection[Incident]) -> Iterator[Incident]:
        during = (one for one in among if start <= from_datetime(one.opened) < stop)
        return (one for one in during if set(one.nodes[: None if event else 1]).intersection(nodes))

    anyway = {one.opened for one in blaming(untouched)}
    own = (one for one in blaming(incidents) if one.opened not in anyway)
    return min(own, key=lambda one: one.opened, default=None)


def match_faults(
    faults: Sequence[Fault], incidents: Collection[Incident], untouched: Collection[Incident] = ()
) -> list[Catch]:
    return [
        Catch(f, first_incident([f.node], f.start, f.stop, incidents, untouched, f.kind == "event"))
        for f in faults
    ]


def unexplained(faults: Sequence[Fault], incidents: Collection[Incident]) -> list[Incident]:
    def explains(fault: Fault, incident: Incident) -> bool:
        return (
            fault.node in incident.nodes
            and fault.start <= from_datetime(incident.opened) <= fault.stop
        )

    return [one for one in incidents if not any(explains(fault, one) for fault in faults)]


def summarise(
    recording: Recording, bundle: str, results: Results, catches: Sequence[Catch] = ()
) -> Summary:
    incidents, stop = results.incidents.values(), recording.stop
    node_time = sum(len(track.times) for track in recording.tracks.values()) * recording.period
    lasted = _time_in_incidents(incidents, stop)
    summary = Summary(
        bundle,
        len(recording.tracks),
        sum(len(scores.rows) for scores in results.scores),
        node_time / WEEK,
        len(incidents),
        len(incidents) * WEEK / node_time,
        lasted / (len(recording.tracks) * (stop - recording.start)),
        auc=_areas(recording, results),
    )
    if recording.labels and results.states:
        truth = recording.labels.at(np.array([time for time, _ in results.states]))
        summary.state_accuracy = float((truth == [name for _, name in results.states]).mean())
    if catches:
        kinds = dict.fromkeys(catch.fault.kind for catch in catches)
        summary.faults = _tally(catches)
        summary.faults_by_kind = {
            k: _tally([c for c in catches if c.fault.kind == k]) for k in kinds
        }
        summary.other_incidents = len(unexplained([catch.fault for catch in catches], incidents))
    return summary


def _time_in_incidents(incidents: Collection[Incident], stop: int) -> int:
    """Added up over the nodes. A node that is in two incidents at once counts once."""
    total, counted_until = 0, dict[str, int]()
    for one in sorted(incidents, key=lambda one: one.opened):
        opened, closed = (
            from_datetime(one.opened),
            from_datetime(one.closed) if one.closed else stop,
        )
        for node in one.nodes:
            start = max(opened, counted_until.get(node, opened))
            counted_until[node] = max(start, closed)
            total += counted_until[node] - start
    return total


def _tally(catches: Sequence[Catch]) -> Tally:
    delays = [catch.delay / SECOND for catch in catches if catch.delay is not None]
    median = float(np.median(delays)) if delays else None
    return Tally(len(catches), len(delays), sum(catch.named for catch in catches), median)


def _areas(recording: Recording, results: Results) -> dict[str, float] | None:
    truths: list[Bools] = []
    columns: dict[str, list[Floats]] = {"node_score": [], "network_score": []}
    for scores in by_node(results.scores):
        if (track := recording.tracks[scores.node]).truth is not None:
            # A report is anomalous if any reading since the report before it is.
            last = np.searchsorted(track.times, scores.rows["time"], "right")
            truths.append(np.diff(np.append(0, track.truth.cumsum())[last], prepend=0) > 0)
            for name, parts in columns.items():
                parts.append(scores.rows[name].astype(np.float64))
    areas = {k: _auc(np.concatenate(truths), np.concatenate(v)) for k, v in columns.items() if v}
    return {name: area for name, area in areas.items() if area is not None} or None


def _auc(truth: Bools, scores: Floats) -> float | None:
    """The chance that an anomalous report outranks a normal one."""
    truth, scores = truth[~np.isnan(scores)], scores[~np.isnan(scores)]
    normal, odd = np.sort(scores[~truth]), scores[truth]
    if not len(normal) or not len(odd):
        return None
    below, not_above = normal.searchsorted(odd, "left"), normal.searchsorted(odd, "right")
    return float((below + not_above).mean() / 2 / len(normal))
