"""The bundles and the baselines, measured alike on the same recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...core.messages import Incident
from ...core.times import to_datetime
from ...gateway.results import Results
from ..baselines import BASELINES, allowance, run_fairly
from ..evaluation import Summary, match_faults, summarise
from ..runs import Run, Trial


@dataclass(frozen=True)
class Entry:
    name: str
    untouched: Summary
    faulty: Summary | None
    agreed: int  # incidents of the first bundle, on the untouched recording, that it raised too
    names_faults: bool
    longest: Incident | None = None  # of its incidents on the untouched recording


def compare(trial: Trial, rival: Trial | None = None) -> list[Entry]:
    bundles = [trial, rival] if rival else [trial]
    ours = [
        Entry(
            one.untouched.name.capitalize() if rival else "oddmote",
            one.untouched.summary,
            one.faulty and one.faulty.summary,
            _agreed(trial, one.untouched.incidents),
            names_faults=True,
            longest=_longest(one.untouched),
        )
        for one in bundles
    ]
    return [*ours, *_baselines(trial)]


def unmatched(incidents: Sequence[Incident], others: Sequence[Incident]) -> list[Incident]:
    """The incidents that none of the others meets, on one of its nodes while it is open."""
    by_node: dict[str, list[Incident]] = {}
    for other in others:
        for node in other.nodes:
            by_node.setdefault(node, []).append(other)

    def meet(a: Incident, b: Incident) -> bool:
        return all(one.closed is None or one.closed >= max(a.opened, b.opened) for one in (a, b))

    return [
        one
        for one in incidents
        if not any(meet(one, other) for node in one.nodes for other in by_node.get(node, ()))
    ]


def _longest(run: Run) -> Incident | None:
    end = to_datetime(run.recording.stop)
    return max(run.incidents, key=lambda one: (one.closed or end) - one.opened, default=None)


def _agreed(trial: Trial, incidents: Sequence[Incident]) -> int:
    ours = trial.untouched.incidents
    return len(ours) - len(unmatched(ours, incidents))


def _baselines(trial: Trial) -> Iterator[Entry]:
    untouched, faulty = trial.untouched, trial.faulty
    manifest, ours = untouched.manifest, untouched.summary
    tick = manifest.tick if manifest else untouched.recording.period
    allowed = allowance(ours.incidents, untouched.budget, ours.node_weeks)
    spoiled = [faulty.recording] if faulty else []
    for name, make in BASELINES.items():
        if not (detector := make(untouched.recording)):
            continue
        quiet, *found = run_fairly(detector, untouched.recording, spoiled, allowed, tick)
        on_faults = None
        if faulty:
            catches = match_faults([catch.fault for catch in faulty.catches], found[0], quiet)
            on_faults = summarise(faulty.recording, name, _results(found[0]), catches)
        summary = summarise(untouched.recording, name, _results(quiet))
        yield Entry(name, summary, on_faults, _agreed(trial, quiet), names_faults=False)


def _results(incidents: Sequence[Incident]) -> Results:
    return Results(incidents={incident.id: incident for incident in incidents})
