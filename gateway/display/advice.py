"""What a person should do next, and why an incident was raised."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine

from ...core.messages import Incident
from ...core.times import WEEK, from_datetime, spoken
from ..store.database import name_of
from ..store.feedback import named
from ..store.history import site_names
from .overview import Silence, SiteView
from .wording import moment, printable

ENOUGH = WEEK  # to train on, since a building's normal modes include its weekend

_CHECKS = {
    "spike": "Check its connector and cable, and for a motor or relay that switches nearby.",
    "stuck": "Check that the sensor has power and is not blocked, and restart it or its node.",
    "drift": "Compare it with a reference, and clean, recalibrate or replace it.",
    "offset": "Check whether it was moved, covered or replaced. If that was meant, accept it.",
    "noise": "Check its power supply, grounding and shielding, and for a loose contact.",
    "lazy": "Check whether it is fouled, covered or out of the flow that it should measure.",
    "missing": "Check its wiring or battery. On the node, `oddmote doctor` tries to read it.",
    "out_of_range": "Check for a broken or shorted wire, and its valid range and unit.",
    "limit": "Check what it measures first, as the reading may be true, and then the sensor.",
    "offline": "Check the power and the network, and then run `oddmote doctor` on the node.",
    "event": "Look for a shared cause, such as heating, a door or power, before any one sensor.",
}
_MACHINE = (
    "Check the machine, and the sensor's mounting. A rise at the shaft's speed suggests imbalance, "
    "at many of its multiples looseness, and in the envelope a bearing."
)
_OTHERWISE = "Compare its readings with a reference, and ask what changed there at that time."

OFFLINE_ADVICE: dict[Silence, str] = {
    "never heard": "The model expects it, but it has never been heard. Start it with this name, "
    "or retire it with `oddmote store forget`.",
    "stopped": "It was stopped. Start it again, or retire it with `oddmote store forget`.",
    "unheard": _CHECKS["offline"],
    "no reports": "Its readings have stopped, though it was heard lately. "
    "On the node, `oddmote doctor` checks its sensors.",
}

# By the name of each kind of scored evidence.
_RAISED_BY = {
    "step": "It jumped further between two readings than it does when healthy.",
    "flat run": "It repeated one value for longer than it does when healthy.",
    "roughness": "It jittered from reading to reading more than it does when healthy.",
    "own past": "It moved further from its own recent level than it does when healthy.",
    "neighbours": "It disagreed with the signals that usually move with it, "
    "and it explains that disagreement best.",
    "misfit run": "Its node found this the least usual of its channels, frame after frame.",
    "sphere": "Its node found that its channels, taken together, were unlike their recent past.",
    "A-GNN": "Its node and those around it, taken together, were unlike anything in training.",
}
# By the kind of an incident that no score raised.
_CHECKED = {
    "offline": "No report came for much longer than usual.",
    "missing": "Its node went on reporting, but with no value for this channel.",
    "stuck": "Its node saw one value repeated for too long.",
    "out_of_range": "Its node read a value outside the channel's valid range.",
    "limit": "A reading passed a limit that was declared for the channel.",
}


def what_to_check(incident: Incident, kind: str | None = None) -> str:
    """`kind` is a person's correction of the incident's own."""
    if not kind and any(seen.spectrum for seen in incident.evidence[:1]):
        return _MACHINE
    return _CHECKS.get(named(incident, kind), _OTHERWISE)


def why_raised(incident: Incident) -> str:
    """Empty where that was not noted, as by the first release."""
    first = next(iter(incident.evidence), None)
    if first and first.raised_by in _RAISED_BY:
        return _RAISED_BY[first.raised_by]
    return _CHECKED.get(incident.kind, "") if incident.confidence is None else ""


@dataclass(frozen=True)
class FirstSteps:
    share: float  # of ENOUGH that is recorded
    progress: str
    commands: tuple[str, ...]


def first_steps(view: SiteView, store: Engine) -> FirstSteps | None:
    """For a site that has nodes, and no model yet."""
    if view.bundle or not view.nodes:
        return None
    span, so_far = 0, "Nothing is recorded yet"
    if view.recorded:
        first, last = view.recorded
        span = from_datetime(last) - from_datetime(first)
        so_far = f"The recording spans {spoken(span)}, from {moment(first, view.zone)}"
    then = (
        "That is enough if it holds every normal mode, so you can train and deploy a model:"
        if span >= ENOUGH
        else "A model needs every normal mode, which for a building takes a week. "
        f"In {spoken(ENOUGH - span)}, train and deploy one:"
    )
    commands: list[list[str]] = []
    if store.dialect.name == "sqlite":
        data = str(Path(name_of(store)).absolute().parent)
    else:  # training reads only a folder
        commands.append(
            ["oddmote", "store", "backup", data := "recording", "--store", name_of(store)]
        )
    site = ["--site", view.site] if len(site_names(store)) > 1 else []
    commands += [
        ["oddmote", "train", data, *site, "--out", "model.bundle"],
        ["oddmote", "deploy", "model.bundle", *site, "--config", "site/operator/operator.toml"],
    ]
    words = tuple(printable(shlex.join(command)) for command in commands)
    return FirstSteps(min(1, span / ENOUGH), f"{so_far}. {then}", words)
