"""Opens, follows and ends the faults of signals, one tick at a time.

A signal with a fault is still watched. A different or much larger fault is laid on top of the one
that it has, with an incident of its own.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ...core.arrays import Bools, Floats
from ...core.messages import Ending, Evidence
from ..evidence.baselines import VIEWS
from ..evidence.flat_run import FlatRun
from ..evidence.kinds import ROWS
from ..evidence.neighbours import Neighbours
from ..evidence.roughness import Roughness
from ..evidence.step import Step
from . import grouping, recovery
from .blame import blame
from .diagnosis import as_it_is_now, diagnose
from .excuses import is_excused, note_weather
from .grouping import Member
from .ledger import Ledger
from .recovery import YOUNG, Standing
from .scene import Scene
from .state import HOLD, TOLD, Fault, Observation, State

MUCH_LARGER = 3  # times the size of a signal's fault; a steady drift stays under half of this
STEP, FLAT, ROUGH = (ROWS[kind].start for kind in (Step, FlatRun, Roughness))


def _is_vouched_for(fault: Fault) -> bool:
    return bool(fault.departure and fault.departure.vouched is not None)


class Tracker:
    def __init__(
        self, scene: Scene, ledger: Ledger, tick: int, locate: Callable[[Fault], Evidence]
    ) -> None:
        """`locate` names the channel of a fault on a node that sends only codes."""
        self._scene, self._ledger, self._tick, self._locate = scene, ledger, tick, locate
        self.members: list[Member] = []
        self.refresh()

    def refresh(self) -> None:
        """Note which signals have faults, after the ledger has changed."""
        column = self._scene.signals.column
        self.members = [
            (column[key], fault, fault.departure)
            for fault in self._ledger.faults
            if fault.departure and (key := (fault.evidence.node, fault.departure.signal)) in column
        ]
        self._scene.set_unsound(self._marked(lambda _: True))

    def run(self) -> None:
        scene, before = self._scene, len(self._ledger.faults)
        known, self._ended = list(self.members), False
        if np.count_nonzero(scene.ratios > 1):
            new = [self._member(s, diagnose(scene, s, row)) for s, row in list(blame(scene))]
            # Those that are excused go first, as they may vouch for the other channels of their node.
            for member in sorted(new, key=lambda member: not self._is_excused(member)):
                self._open(member)
        latest = {member[0]: member for member in known}
        for member in known:
            if scene.tick.fresh[member[0]]:
                self._follow(member, latest[member[0]] is member)
        events = defaultdict[str, list[Member]](list)
        for member in known:
            if (case := self._ledger.cases.get(member[1].incident)) and grouping.is_event(case):
                events[case.incident.id].append(member)
        for name, members in events.items():
            self._review(name, members)
        if self._ended or len(self._ledger.faults) != before:
            self.refresh()

    def take_as_normal(self, fault: Fault) -> None:
        """Have its signal's evidence agree with a person who has accepted a fault."""
        for member in (one for one in self.members if one[1] is fault):
            signal, _, departure = member
            if FLAT in departure.symptoms:
                return  # it stays accepted as dead, and informs no neighbours, until it moves
            if len(stack := self._stack(signal)) == 1:
                self._scene.memory.forget_habits(signal)
            else:  # the signal's other faults stay, so only this one's part of it is normal now
                later = stack[[one is member for one in stack].index(True) + 1 :]
                now = later[0][2].earlier if later else departure.size + (departure.earlier or 0)
                self._shift(signal, amount := (now or 0) - (departure.earlier or 0))
                for _, _, its in later:
                    its.earlier = (its.earlier or 0) - amount
            self._end(member, "accepted", VIEWS)
        self.refresh()

    def _member(self, signal: int, fault: Fault) -> Member:
        assert fault.departure
        note_weather(self._scene, signal, fault.departure, self.members)
        return signal, fault, fault.departure

    def _open(self, member: Member) -> None:
        self._tell(member)
        self.members.append(member)

    def _is_excused(self, member: Member) -> bool:
        held = self._marked(lambda one: one.state is State.HELD and _is_vouched_for(one))
        told = self._marked(lambda other: other.state in TOLD)
        return is_excused(self._scene, member[0], member[2], held, told)

    def _tell(self, member: Member) -> None:
        """A fault that nobody knows of yet has a symptom."""
        (signal, fault, departure), scene = member, self._scene
        if self._is_excused(member):
            self._ledger.observe(fault, Observation.EXCUSED, scene.time)
            return
        if fault.state is State.HELD:
            fault.evidence = as_it_is_now(
                fault.evidence, scene, signal, recovery.standing(departure, signal, scene).residual
            )
        if scene.signals.coded[signal]:
            fault.evidence = self._locate(fault)
        fault.major = self._is_major(signal)
        others = self.members if departure.earlier is None else ()
        joins = grouping.told_with(self._ledger, scene, member, others)
        self._ledger.observe(fault, Observation.SYMPTOM, scene.time, joins)

    def _follow(self, member: Member, is_latest: bool) -> None:
        (signal, fault, departure), scene, ledger = member, self._scene, self._ledger
        case = ledger.cases.get(fault.incident)
        in_event = bool(case and grouping.is_event(case))
        now = recovery.standing(departure, signal, scene)
        if is_latest and self._another_fault(member, now, in_event):
            return
        note_weather(scene, signal, departure, self.members)
        observation = recovery.observe(
            fault, signal, scene, now, in_event or fault.state is State.HELD
        )
        if is_latest and observation is not Observation.NOTHING:
            recovery.grow(departure, now.residual)
        if observation in (Observation.LONG_CALM, Observation.LAPSE):
            fault.ending = "lapsed" if observation is Observation.LAPSE else "recovered"
            if fault.state is not State.ACCEPTED and departure.sudden and fault.incident:
                self._call_it_a_spike_if_brief(member)
            # Either way, its last readings were only watched for a flicker.
            ledger.observe(
                fault, observation, scene.time - round(HOLD * scene.profile.period[signal])
            )
            # In an event its baselines had few neighbours to go by, and all but the longest start anew.
            views = VIEWS if in_event else recovery.view_for(departure, signal, scene) + 1
            if observation is Observation.LAPSE and not self._stack(signal):
                self._learn_lapsed(signal, now)
            self._release(member, min(views, VIEWS - 1))
        elif observation is Observation.SYMPTOM and fault.state is State.HELD:
            self._tell(member)
        else:
            ledger.observe(fault, observation, scene.time)
        if fault.incident and not fault.major and self._is_major(signal):
            fault.major = True
            ledger.amend(fault.incident, severity="major")

    def _learn_lapsed(self, signal: int, now: Standing) -> None:
        """What has lapsed must not open again at once, so its longest views learn it."""
        scene = self._scene
        scene.neighbours.baselines.level[-1, signal] += now.strayed
        for level in (scene.evidence.own_past, scene.neighbours):
            left = level.departures[-1, signal] - now.strayed * (level is scene.neighbours)
            scene.limits.allow(scene.row(level, VIEWS - 1), signal, abs(float(left)))

    def _call_it_a_spike_if_brief(self, member: Member) -> None:
        _, fault, departure = member
        incident = self._ledger.cases[fault.incident].incident
        brief = departure.readings - departure.calm.readings <= 2
        if brief and incident.kind == "offset" and incident.confidence is None:
            self._ledger.amend(incident.id, kind="spike")

    def _another_fault(self, member: Member, now: Standing, in_event: bool) -> bool:
        """Open a fault that is different from the signal's present one, or much larger."""
        (signal, fault, departure), scene = member, self._scene
        ratios, step = scene.ratios[:, signal], float(scene.tick.steps[signal])
        known = {row for _, _, its in self._stack(signal) for row in its.symptoms}
        for row in (row for row in (FLAT, ROUGH) if ratios[row] > 1 and row not in known):
            if row == FLAT and scene.profile.is_idle(
                signal, scene.tick.values[signal] - now.residual
            ):
                continue  # a machine at rest, seen through an offset
            if fault.state is State.HELD:
                return self._replace(member, row)
            if (
                scene.memory.quiet_at[row, signal] - fault.opened
                > HOLD * scene.profile.pace[signal]
            ):
                return self._lay_on_top(member, row, now.residual)
            departure.symptoms[row] = float(scene.limits.minor[row, signal])
            self._rename(fault, (FlatRun if row == FLAT else Roughness).fault)

        if fault.state is State.HELD and ratios[STEP] > 1:
            return self._replace(member, STEP)
        if fault.state is State.HELD or departure.readings < 1:
            return False
        size, own = abs(departure.size), abs(recovery.own_part(departure, now.residual))
        if ratios[STEP] > 1 and in_event:
            others = (one for one, its, _ in self.members if its.incident == fault.incident)
            if not any(grouping.steps_with(scene, signal, one) for one in others if one != signal):
                return self._replace(member, STEP)
        if ratios[STEP] > 1 and min(abs(step), own) > (MUCH_LARGER - 1) * size:
            return self._lay_on_top(member, STEP, now.residual - step)
        grown = own > MUCH_LARGER * size and own - size > now.limit * now.spread
        if grown and step and departure.readings > YOUNG and not in_event:
            row = scene.row(scene.level(departure.compared), departure.view)
            return self._lay_on_top(member, row, departure.size + (departure.earlier or 0))
        return False

    def _replace(self, member: Member, row: int) -> bool:
        """A signal that was only excused, or only part of an event, has a fault of its own now."""
        self._ledger.end(member[1], "recovered", self._scene.time)
        self._ended = True
        return self._lay_on_top(member, row, None)

    def _lay_on_top(self, member: Member, row: int, earlier: float | None) -> bool:
        signal, _, below = member
        fault = diagnose(self._scene, signal, row, earlier, below)
        self._open(self._member(signal, fault))
        return True

    def _review(self, name: str, members: list[Member]) -> None:
        """See whether an event has settled at a new level, or is over but for a few."""
        scene, ledger = self._scene, self._ledger
        members = [one for one in members if one[1].incident == name]
        if not members:
            return
        case = ledger.cases[name]
        for _, fault, _ in grouping.stragglers(case, members, scene.time, self._tick):
            ledger.single_out(fault, scene.time)
        members = [one for one in members if one[1].incident == name]
        if not members or min(departure.age for _, _, departure in members) < grouping.SETTLING:
            return
        moves = np.zeros(len(scene.signals))
        for signal, _, departure in members:
            moves[signal] = scene.level(departure.compared).departures[-1, signal]
        shared = {signal: grouping.shared_move(scene, moves, signal) for signal, _, _ in members}
        settled = [
            (signal, fault, departure)
            for signal, fault, departure in members
            if abs(moves[signal] - shared[signal]) < grouping.AGREEMENT * abs(shared[signal])
            and not departure.symptoms
        ]
        if 2 * len(settled) > max(2, len(members)):
            limits = scene.limits.minor[ROWS[Neighbours]][-1]
            related = all(
                its.compared
                and abs(moves[signal] - scene.neighbours.implied(signal, moves))
                < limits[signal] / 2
                for signal, _, its in settled
            )
            self._settle(settled, moves, related)
            for fault in list(ledger.members(name)):
                ledger.single_out(fault, scene.time)

    def _settle(self, settled: list[Member], moves: Floats, related: bool) -> None:
        """These signals have moved for good, and all other faults are measured from there. If
        they are still `related` as they were, the neighbours' baselines need not move at all."""
        scene, columns = self._scene, [signal for signal, _, _ in settled]
        moves = moves * np.isin(np.arange(len(moves)), columns)
        others = {signal for signal, _, _ in self.members}.difference(columns)
        moves[list(others)] = [grouping.shared_move(scene, moves, signal) for signal in others]
        for level in [scene.evidence.own_past] + [scene.neighbours] * (not related):
            level.baselines.level += moves
        for member in settled:
            self._end(member, "settled", VIEWS - 1)

    def _end(self, member: Member, ending: Ending, views: int) -> None:
        member[1].ending = ending
        self._ledger.observe(member[1], Observation.DROP, self._scene.time)
        self._release(member, views)

    def _release(self, member: Member, views: int) -> None:
        self._ended = True
        if not self._stack(member[0]):
            self._scene.evidence.rejoin(member[0], views)

    def _stack(self, signal: int) -> list[Member]:
        """Its faults, the oldest first."""
        return [one for one in self.members if one[0] == signal and one[1].state is not State.SOUND]

    def _shift(self, signal: int, amount: float) -> None:
        for compared in (False, True):
            self._scene.level(compared).shift(signal, amount)

    def _rename(self, fault: Fault, kind: str) -> None:
        fault.kind = kind
        if fault.incident and next(self._ledger.members(fault.incident)) is fault:
            self._ledger.amend(fault.incident, kind=kind, confidence=None, attention=None)

    def _is_major(self, signal: int) -> bool:
        return bool((self._scene.scores[:, signal] > self._scene.limits.major[:, signal]).any())

    def _marked(self, chosen: Callable[[Fault], bool]) -> Bools:
        marks = np.zeros(len(self._scene.signals), np.bool_)
        marks[[signal for signal, fault, _ in self.members if chosen(fault)]] = True
        return marks
