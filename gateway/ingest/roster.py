"""Who is on the site and how each node is doing, as far as people need to be told."""

import logging
from collections import Counter, deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...core.errors import InputError
from ...core.messages import NodeStatus
from ...core.reports import Reports
from ...core.times import HOUR, MINUTE, spoken

log = logging.getLogger(__name__)

MAX_STRANGERS = 2000  # nodes that the bundle does not know
MAX_SKEW = MINUTE  # between a node's clock and the gateway's
WARNING_LASTS = HOUR


@dataclass
class Member:
    heard: int
    status: NodeStatus
    last_time: int | None = None  # of its last report
    skewed: bool = False
    boots: deque[int] = field(default_factory=lambda: deque(maxlen=8))  # in its heartbeats
    warnings: dict[str, tuple[int, str]] = field(default_factory=dict[str, tuple[int, str]])


class Roster:
    """`now` is the gateway's time of day here."""

    def __init__(self, known: Mapping[str, tuple[int, NodeStatus]], counters: Mapping[str, int]):
        self.counters = Counter(counters)
        self.members = {node: Member(*entry) for node, entry in known.items()}
        self._changed: set[str] = set()

    def admit(self, node: str, expected: Collection[str], now: int) -> None:
        if node not in self.members:
            if node not in expected and len(self.members.keys() - expected) >= MAX_STRANGERS:
                raise InputError(f"the site already has {MAX_STRANGERS:,} nodes with no model")
            log.info("node %r has joined", node)
            self.members[node] = Member(now, NodeStatus("learning"))
            self._changed.add(node)

    def heartbeat(self, node: str, status: NodeStatus, now: int) -> None:
        member = self._heard(node, now)
        if status.boot in member.boots and status.boot != member.boots[-1]:
            self.warn(node, "twin", "two running nodes have this id, as after cloning a card", now)
        member.boots.append(status.boot)
        if status.boot == member.status.boot and not status.channels:
            status = replace(status, channels=member.status.channels)
        member.status, skew = status, status.clock - now
        member.skewed = bool(status.clock) and abs(skew) > MAX_SKEW
        if member.skewed:
            way = "ahead of" if skew > 0 else "behind"
            self.warn(node, "clock", f"its clock is {spoken(abs(skew))} {way} the gateway's", now)

    def report(self, node: str, reports: Reports, now: int) -> None:
        member, times = self._heard(node, now), reports.frames["time"]
        self.counters["reports"] += len(times)
        if member.status.bundle != reports.bundle:
            state = "ok" if reports.bundle else "learning"
            member.status = replace(member.status, state=state, bundle=reports.bundle)
        stepped = member.last_time is not None and times[0] < member.last_time
        if stepped or (len(times) > 1 and (times[1:] < times[:-1]).any()):
            self.warn(node, "clock", "its clock went back", now)
        member.last_time = int(times[-1])

    def warn(self, node: str, about: str, text: str, now: int) -> None:
        if member := self.members.get(node):
            if about not in member.warnings:
                log.warning("node %r: %s", node, text)
            member.warnings[about] = now, text
            self._changed.add(node)

    def is_skewed(self, node: str) -> bool:
        return node in self.members and self.members[node].skewed

    def forget(self, node: str) -> None:
        self.members.pop(node, None)
        self._changed.discard(node)

    def take_changes(self, now: int) -> dict[str, tuple[int, NodeStatus]]:
        """When each node was heard and its status, with the gateway's warnings added."""
        changes: dict[str, tuple[int, NodeStatus]] = {}
        for node in self._changed:
            member = self.members[node]
            member.warnings = {
                k: v for k, v in member.warnings.items() if now - v[0] < WARNING_LASTS
            }
            texts = (text[:256] for _, text in member.warnings.values())
            warnings = tuple(dict.fromkeys([*texts, *member.status.warnings]))[:32]
            changes[node] = member.heard, replace(member.status, warnings=warnings)
        self._changed = set()
        return changes

    def _heard(self, node: str, now: int) -> Member:
        self._changed.add(node)
        self.members[node].heard = now
        return self.members[node]
