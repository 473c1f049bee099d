"""What the incident benchmarks share: ablations and the table's format."""

from collections.abc import Generator
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from oddmote.core.bundle import Bundle
from oddmote.gateway import scoring
from oddmote.gateway.evidence.kinds import KINDS
from oddmote.gateway.evidence.neighbours import Neighbours
from oddmote.sim.backtest import backtest
from oddmote.training.data import Recording


def incidents(recording: Recording, bundle: Bundle, budget: float | None = None) -> list:
    found = backtest(recording, bundle, budget=budget).incidents
    return sorted(found.values(), key=lambda one: one.opened)


@contextmanager
def without(name: str) -> Generator[None]:
    """Meanwhile, the kind of evidence of this name can never tell, or the GTN is never asked."""
    if name == "GTN":
        with patch.object(scoring, "name_faults", lambda *_: None):
            yield
        return
    (kind,) = (kind for kind in KINDS if kind.name == name)
    method = "leave_out" if kind is Neighbours else "measure"
    original = getattr(kind, method)
    with patch.object(kind, method, lambda *given: original(*given) * np.nan):
        yield


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
