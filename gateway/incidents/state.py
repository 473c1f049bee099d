"""A fault's life, as one table.

Two promises can be read off it. A fault leaves `OPEN` only on evidence of recovery or on a
person's word: there is no observation for time passing, for silence or for a new bundle, and
`NOTHING` changes no state. And the table has no entry about any other fault, so none can hide it.
"""

from dataclasses import dataclass, field
from enum import Enum

from ...core.messages import Ending, Evidence
from ...core.times import DAY

HOLD = 30  # readings of calm before a fault ends, so that one which flickers stays one
SETTLING = DAY  # for which signals must have been off together, before that may be normal


class State(Enum):
    SOUND = "sound"  # before the fault, and after it
    HELD = "held"  # off, but excused, so nobody is told
    OPEN = "open"
    RECOVERING = "recovering"
    ACCEPTED = "accepted"  # still dead or stuck, and a person has said that it may be


class Observation(Enum):
    NOTHING = "nothing"  # no value, no neighbours, or a machine that has stopped
    SYMPTOM = "symptom"
    EXCUSED = "excused"  # too small to matter, or its node's other channels vouch for it
    CALM = "calm"
    LONG_CALM = "long calm"
    LAPSE = "lapse"  # it has long been no further off than the signal also gets while healthy
    REPLACED = "replaced"  # its channel has long been dead, and has an incident for that
    ACCEPT = "accept"
    DROP = "drop"  # its node is forgotten, or it goes on as another fault or a new normal


_S, _O = State, Observation
# Whatever is not listed leaves the state as it is.
TRANSITIONS: dict[State, dict[Observation, State]] = {
    _S.SOUND: {_O.SYMPTOM: _S.OPEN, _O.EXCUSED: _S.HELD},
    _S.HELD: {_O.SYMPTOM: _S.OPEN, _O.LONG_CALM: _S.SOUND, _O.LAPSE: _S.SOUND, _O.DROP: _S.SOUND},
    _S.OPEN: {
        _O.CALM: _S.RECOVERING,
        _O.LAPSE: _S.SOUND,
        _O.REPLACED: _S.HELD,
        _O.ACCEPT: _S.ACCEPTED,
        _O.DROP: _S.SOUND,
    },
    _S.RECOVERING: {
        _O.SYMPTOM: _S.OPEN,
        _O.EXCUSED: _S.OPEN,
        _O.LONG_CALM: _S.SOUND,
        _O.LAPSE: _S.SOUND,
        _O.REPLACED: _S.HELD,
        _O.ACCEPT: _S.ACCEPTED,
        _O.DROP: _S.SOUND,
    },
    _S.ACCEPTED: {_O.LONG_CALM: _S.SOUND, _O.LAPSE: _S.SOUND, _O.DROP: _S.SOUND},
}
TOLD = frozenset({State.OPEN, State.RECOVERING})  # the states in which it is part of an incident


def after(state: State, observation: Observation) -> State:
    return TRANSITIONS[state].get(observation, state)


@dataclass
class Calm:
    """The readings in a row that have kept a residual within some bound."""

    readings: int = 0
    time: float = 0.0
    total: float = 0.0

    def take(
        self, residual: float, elapsed: float, bound: float, noise: float, needed: float
    ) -> bool:
        """Returns whether they have now lasted for HOLD readings and for the `needed` time. One
        reading is allowed its noise beyond the bound, and their mean less and less of it."""
        progress = min(self.readings / HOLD, self.time / needed, 1)
        mean = (self.total + residual) / (self.readings + 1)
        if abs(mean) > bound + noise * (1 - progress) / 2 or abs(residual) > bound + 2 * noise:
            self.readings, self.time, self.total = 0, 0.0, 0.0
            return False
        self.readings, self.time, self.total = (
            self.readings + 1,
            self.time + elapsed,
            self.total + residual,
        )
        return progress == 1


@dataclass
class Departure:
    """How a signal has left its expected value. Sizes are in the signal's unit."""

    signal: str
    compared: bool  # whether the expected value comes from its neighbours, or else its own past
    view: int
    size: float  # signed; after its first readings it follows `peak` only slowly
    peak: float
    sudden: bool = False
    idle: bool = False  # whether its machine was at rest as it began
    spread: float = 1.0  # of the comparison as it began
    earlier: float | None = None  # how far off an earlier fault of the signal had already left it
    in_longest: bool = False  # whether the longest view showed it as well, as it began
    shared: bool = False  # whether most signals of its name moved with it as it began
    unheard_of: bool = False  # whether such a move has left the range that its signal has known
    weather: bool = False  # whether it is only weather at present
    # The other scores that are part of this fault, by row, each with the limit that it passed.
    symptoms: dict[int, float] = field(default_factory=dict[int, float])
    readings: int = 0
    age: float = 0.0  # the time that those readings stand for
    calm: Calm = field(default_factory=Calm)
    among_faults: float = 0.0  # how long its neighbours have been left out for faults of their own
    slight_for: float = 0.0  # how long it has kept within what it has also reached while healthy
    # Once its node's channels have vouched for it, the readings in a row in which they have not.
    doubted: int | None = None


@dataclass
class Fault:
    """One thing that is wrong with one channel or node."""

    evidence: Evidence
    kind: str
    opened: int
    departure: Departure | None = None  # None where a check raised it
    major: bool = True
    state: State = State.SOUND
    incident: str = ""
    calm_since: int | None = None
    ending: Ending = "recovered"  # what will be said of it, if it ends now
