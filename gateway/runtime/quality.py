"""Publishes each channel's quality and estimate, so that a controller can ride through a failure.

Unlike `oddmote clean` it cannot look ahead: a value is good until its incident has opened.
"""

from datetime import datetime
from time import monotonic

import numpy as np
from msgspec import Struct

from ...core.channel_kinds import CONVERTED, STATE
from ...core.link import Link
from ...core.messages import to_json
from ...core.times import to_datetime
from ...core.topics import Topics
from ..cleaning.flags import judgement
from ..cleaning.series import GAP, Flag
from ..evidence.health import MISSING
from ..incidents.state import State
from ..site import Site
from ..store import History, schema
from ..store.feedback import Verdict, verdicts

EVERY = 1.0  # seconds at least between two messages about a node


class ChannelQuality(Struct, frozen=True):
    value: float | None
    flag: int
    reason: str
    estimate: float | None


class NodeQuality(Struct, frozen=True):
    time: datetime
    channels: dict[str, ChannelQuality]


class QualityPublisher:
    def __init__(self, link: Link, topics: Topics, history: History) -> None:
        self._link, self._topics, self._history = link, topics, history
        self._due, self._told = 0.0, (0, frozenset[str]())

    def poll(self, site: Site) -> None:
        """Publish after a new tick, or when an incident has opened or closed without one."""
        news = site.watch.scene.time, frozenset(site.state.book.cases)
        if news[0] and news != self._told and monotonic() >= self._due:
            self._due, self._told = monotonic() + EVERY, news
            said = verdicts(self._history, schema.incidents.c.closed.is_(None)) if news[1] else []
            for node, quality in qualities(site, said).items():
                self._link.send(self._topics.node(node, "quality"), to_json(quality))


def qualities(site: Site, said: list[Verdict]) -> dict[str, NodeQuality]:
    """By node, as of the last tick. `said` holds people's verdicts on the open incidents."""
    scene, judged = site.watch.scene, _judgements(site, said)
    signals, profile, relations = scene.signals, scene.profile, scene.neighbours.relations
    # A channel that is slower than the site keeps its value until its next one is overdue.
    current = (profile.count > 0) & (scene.time - profile.time <= GAP * profile.period)
    found = [
        max(judged.get(key, (Flag.GOOD, "")) for key in ((node, name), (node, None)))
        for node, name in signals.keys
    ]
    sound = current & np.array([flag is Flag.GOOD for flag, _ in found], np.bool_)
    expected, nodes = scene.expected(), dict[str, NodeQuality]()
    for signal, (node, name) in enumerate(signals.keys):
        (flag, reason), kind = found[signal], signals.described[signal].kind
        if signals.coded[signal] or kind in CONVERTED:  # the signal is not the channel's reading
            continue
        value = float(profile.value[signal]) if current[signal] and flag < Flag.MISSING else None
        if value is None and flag < Flag.FAILED:
            flag, reason = Flag.MISSING, MISSING
        elif flag is Flag.GOOD and not site.watch.has_known(signal):
            flag, reason = Flag.NOT_EVALUATED, "learning"
        estimate = value if flag <= Flag.NOT_EVALUATED else None
        comparable = estimate is None and kind != STATE and scene.can_compare(signal)
        if comparable and relations and sound[relations.neighbours[signal]].any():
            estimate = float(expected[signal])
        own = nodes.setdefault(node, NodeQuality(to_datetime(scene.time), {}))
        own.channels[name] = ChannelQuality(value, flag.value, reason, estimate)
    return nodes


def _judgements(site: Site, said: list[Verdict]) -> dict[tuple[str, str | None], tuple[Flag, str]]:
    """The worst that is held against each channel, or against a whole node."""
    book, by_id = site.state.book, {one.incident.id: one for one in said}
    judged: dict[tuple[str, str | None], tuple[Flag, str]] = {}
    for fault in book.faults:
        if case := book.cases.get(fault.incident):
            found = judgement(by_id.get(fault.incident) or Verdict(case.incident))
        elif fault.state is State.ACCEPTED:  # still dead or stuck
            found = Flag.FAILED, fault.kind
        else:
            continue
        key = fault.evidence.node, fault.evidence.channel
        judged[key] = max(found, judged.get(key, found))
    return judged
