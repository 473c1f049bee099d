"""Symptoms: what the checks and the models tell the incident ledger."""

from dataclasses import dataclass
from typing import Literal

from ..core.messages import Attention, Evidence

UNKNOWN = "unknown"

# Against its neighbours, a node moved alone, moved in company, or stood by while they moved.
# Where only a node's whole score tells, it may have had company.
Role = Literal["alone", "company", "bystander"]


@dataclass(frozen=True)
class Onset:
    time: int
    key: str  # the same in the later news of this symptom, and unique among those open
    evidence: Evidence
    kind: str = UNKNOWN  # given by a check; the models name theirs afterwards
    role: Role = "alone"
    cause: str = ""  # shared by a model's symptoms that belong together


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
