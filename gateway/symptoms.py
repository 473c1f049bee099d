"""Symptoms: what the checks and the models tell the incident ledger."""

from dataclasses import dataclass

from ..core.messages import Attention, Evidence

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Onset:
    time: int
    key: str  # the same in the later news of this symptom, and unique among those open
    evidence: Evidence
    kind: str = UNKNOWN  # given by a check; the models name theirs afterwards
    shared: bool = False  # nothing singles this node out from its neighbours


@dataclass(frozen=True)
class Diagnosis:
    time: int
    key: str
    kind: str
    confidence: float
    evidence: Evidence | None = None  # a channel, where the onset could name none
    attention: Attention | None = None


@dataclass(frozen=True)
class Recovery:
    time: int
    key: str


Symptom = Onset | Diagnosis | Recovery
