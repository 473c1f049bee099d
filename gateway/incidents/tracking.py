"""Opens, follows and ends the faults of signals, one tick at a time.

A signal may have several faults at once, each laid on top of those before it, and each with an
incident of its own. It informs its neighbours again, and learns again, when the last has ended.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ...core.arrays import Bools
from ...core.messages import Ending, Evidence
from ..evidence.baselines import VIEWS
from ..evidence.kinds import KIND_OF_ROW
from . import grouping, recovery, settling
from .blame import blame
from .diagnosis import as_it_is_now, diagnose
from .excuses import is_excused, note_weather
from .grouping import Member
from .ledger import Ledger
from .scene import Scene
from .second_faults import FLAT, Another, Same, second_fault
from .state import HOLD, TOLD, Fault, Observation, State

BRIEF = 2  # readings: a step that is undone within so many was a spike


class Tracker:
    def __init__(
        self, scene: Scene, ledger: Ledger, tick: int, locate: Callable[[Fault], Evidence]
    ) -> None:
        """`locate` names the channel of a fault on a node that sends only codes."""
        self._scene, self._ledger, self._tick, self._locate = scene, ledger, tick, locate
        self.members: list[Member] = []
        self._changed = False
        self.refresh()

    def refresh(self) -> None:
        """Note which signals have faults, after the ledger has changed."""
        column, self._changed = self._scene.signals.column, False
        self.members = [
            (column[key], fault, fault.departure)
            for fault in self._ledger.faults
            if fault.departure and (key := (fault.evidence.node, fault.departure.signal)) in column
        ]
        self._stacks = defaultdict[int, list[Member]](list)  # by signal, the oldest first
        for member in self.members:
            self._stacks[member[0]].append(member)
        self._scene.set_unsound(self._marked(lambda _: True))

    def run(self) -> None:
        scene, known = self._scene, list(self.members)
        if np.count_nonzero(scene.ratios > 1):
            new = [self._member(s, diagnose(scene, s, row)) for s, row in list(blame(scene))]
            # Those that are excused go first, as they may vouch for their node's other channels.
            for member in sorted(new, key=lambda member: not self._is_excused(member)):
                self._open(member)
        events = defaultdict[str, list[Member]](list)
        for member in known:
            if (case := self._ledger.cases.get(member[1].incident)) and grouping.is_event(case):
                events[case.incident.id].append(member)
        for member in known:
            if scene.tick.fresh[member[0]]:
                self._follow(member, events.get(member[1].incident))
        for name, members in events.items():
            self._review(name, members)
        if self._changed:
            self.refresh()

    def take_as_normal(self, fault: Fault) -> None:
        """Have its signal's evidence agree with a person who has accepted a fault."""
        for member in [one for one in self.members if one[1] is fault]:
            signal, _, departure = member
            if FLAT in departure.symptoms:
                return  # it stays accepted as dead, and informs no neighbours, until it moves
            if len(stack := self._stack(signal)) == 1:
                self._scene.memory.forget_habits(signal)
            else:  # the signal's other faults stay, so only this one's part of it is normal now
                later = [its for _, other, its in stack if other.opened > fault.opened]
                part = (
                    (later[0].earlier or 0) - (departure.earlier or 0) if later else departure.size
                )
                for compared in (False, True):
                    self._scene.level(compared).baselines.level[:, signal] += part
                for its in later:
                    its.earlier = (its.earlier or 0) - part
            owner = self._scene.signals.owner[signal]
            self._scene.memory.forget_node_scores(self._scene.signals.owner == owner)
            self._end(member, "accepted", VIEWS)
        self.refresh()

    def _member(self, signal: int, fault: Fault) -> Member:
        assert fault.departure
        note_weather(self._scene, signal, fault.departure, self.members)
        return signal, fault, fault.departure

    def _open(self, member: Member) -> None:
        self._tell(member)
        self.members.append(member)
        self._stacks[member[0]].append(member)
        self._changed = True

    def _tell(self, member: Member) -> None:
        """A fault that nobody knows of yet has a symptom."""
        (signal, fault, departure), scene = member, self._scene
        if self._is_excused(member):
            self._ledger.observe(fault, Observation.EXCUSED, scene.time)
            return
        if fault.state is State.HELD:
            residual = recovery.standing(departure, signal, scene).residual
            fault.evidence = as_it_is_now(fault.evidence, scene, signal, residual)
        if scene.signals.coded[signal] or scene.signals.of_machine[signal]:
            fault.evidence = self._locate(fault)
        fault.major = scene.is_major(signal)
        apart = departure.earlier is not None and not scene.signals.of_machine[signal]
        others = () if apart else self.members
        joins = grouping.told_with(self._ledger, scene, member, others)
        self._ledger.observe(fault, Observation.SYMPTOM, scene.time, joins)

    def _follow(self, member: Member, event: list[Member] | None) -> None:
        (signal, fault, departure), scene, ledger = member, self._scene, self._ledger
        if scene.signals.of_machine[signal] and fault.incident and not fault.evidence.channel:
            ledger.restate(fault, self._locate(fault))  # it may be found before a spectrum is sent
        now, stack = recovery.standing(departure, signal, scene), self._stack(signal)
        if is_latest := stack[-1] is member:
            known = {row for _, _, its in stack for row in its.symptoms}
            company = [one for one, _, _ in event if one != signal] if event else None
            match second_fault(scene, member, now, known, company):
                case Another(row, earlier):
                    if earlier is None:
                        ledger.end(fault, "recovered", scene.time)
                    self._open(
                        self._member(signal, diagnose(scene, signal, row, earlier, departure))
                    )
                    return
                case Same(row):
                    departure.symptoms[row] = float(scene.limits.minor[row, signal])
                    self._rename(fault, KIND_OF_ROW[row].fault)
                case None:
                    pass

        note_weather(scene, signal, departure, self.members)
        in_company = event is not None or fault.state is State.HELD
        observation = recovery.observe(fault, signal, scene, now, in_company)
        if is_latest and observation is not Observation.NOTHING:
            recovery.grow(departure, now.residual)
        if observation in (Observation.LONG_CALM, Observation.LAPSE):
            self._finish(member, observation, in_event=event is not None)
        elif observation is Observation.SYMPTOM and fault.state is State.HELD:
            self._tell(member)
        else:
            ledger.observe(fault, observation, scene.time)
        if fault.incident and not fault.major and scene.is_major(signal):
            fault.major = True
            ledger.amend(fault.incident, severity="major")

    def _finish(self, member: Member, observation: Observation, in_event: bool) -> None:
        (signal, fault, departure), scene = member, self._scene
        case = self._ledger.cases.get(fault.incident)
        brief = departure.sudden and departure.readings - departure.calm.readings <= BRIEF
        if case and brief and case.incident.kind == "offset" and case.incident.confidence is None:
            self._rename(fault, "spike")
        fault.ending = "lapsed" if observation is Observation.LAPSE else "recovered"
        # Either way, its last readings were only watched for a flicker.
        self._ledger.observe(
            fault, observation, scene.time - round(HOLD * scene.profile.period[signal])
        )
        if observation is Observation.LAPSE and not self._stack(signal):
            recovery.learn_lapsed(departure, signal, scene)
        # In an event its baselines had few neighbours to go by, so all but the longest start anew.
        views = VIEWS if in_event else recovery.view_for(departure, signal, scene) + 1
        self._release(signal, min(views, VIEWS - 1))

    def _review(self, name: str, members: list[Member]) -> None:
        """See whether an event has settled at a new level, or is over but for a few."""
        scene, ledger = self._scene, self._ledger
        if not (members := [one for one in members if one[1].incident == name]):
            return
        settled = settling.settle(scene, members)
        apart = (
            members
            if settled
            else settling.stragglers(ledger.cases[name], members, scene.time, self._tick)
        )
        for member in settled:
            self._end(member, "settled", VIEWS - 1)
        for _, fault, _ in apart:
            if fault.incident == name:
                ledger.single_out(fault, scene.time)

    def _end(self, member: Member, ending: Ending, views: int) -> None:
        member[1].ending = ending
        self._ledger.observe(member[1], Observation.DROP, self._scene.time)
        self._release(member[0], views)

    def _release(self, signal: int, views: int) -> None:
        self._changed = True
        if not self._stack(signal):
            self._scene.evidence.rejoin(signal, views)

    def _stack(self, signal: int) -> list[Member]:
        return [one for one in self._stacks[signal] if one[1].state is not State.SOUND]

    def _rename(self, fault: Fault, kind: str) -> None:
        fault.kind = kind
        if fault.incident and next(self._ledger.members(fault.incident)) is fault:
            self._ledger.amend(fault.incident, kind=kind, confidence=None, attention=None)

    def _is_excused(self, member: Member) -> bool:
        def is_vouched_for(one: Fault) -> bool:
            vouched = one.departure and one.departure.doubted is not None
            return one.state is State.HELD and bool(vouched)

        held, told = self._marked(is_vouched_for), self._marked(lambda one: one.state in TOLD)
        return is_excused(self._scene, member[0], member[2], held, told)

    def _marked(self, chosen: Callable[[Fault], bool]) -> Bools:
        marks = np.zeros(len(self._scene.signals), np.bool_)
        marks[[signal for signal, fault, _ in self.members if chosen(fault)]] = True
        return marks
