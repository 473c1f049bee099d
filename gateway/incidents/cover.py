"""How well each channel is watched, and why not better."""

from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
from msgspec import Struct

from ...core.arrays import Bools
from ..evidence.health import MISSING
from ..evidence.kinds import ROWS
from ..evidence.neighbours import Neighbours
from ..evidence.own_past import OwnPast
from ..evidence.presence import OFFLINE
from ..ingest.alignment import Part
from .ledger import Ledger
from .scene import Scene
from .state import State

WEAK = 3  # times its usual scatter, from which a comparison would miss most drifts

Extent = Literal["full", "partial", "none"]
Reason = Literal[
    "learning",
    "no model yet",
    "no neighbours",
    "few neighbours",
    "wrong clock",
    "sends no readings",
    "runs another bundle",
    "too many channels",
    "no readings",
    "accepted as dead",
]

# These are losses that no incident tells of, and that no person has chosen.
UNTOLD: frozenset[Reason] = frozenset({"few neighbours", "wrong clock", "runs another bundle"})


class Cover(Struct, frozen=True):
    """Of one channel. A node's channels that are not listed are watched fully."""

    channel: str  # empty for all of its node's channels
    extent: Extent
    reason: Reason


def cover_of_site(
    scene: Scene, ledger: Ledger, latest: Mapping[str, Part], wrong_clocks: Collection[str]
) -> dict[str, list[Cover]]:
    """By node, the channels that are not watched fully. `latest` has each node's last reports."""
    found = _of_signals(scene)

    def note(node: str, channel: str | None, extent: Extent, reason: Reason) -> None:
        if channel is None:
            found[node] = {}
        found.setdefault(node, {})[channel or ""] = Cover(channel or "", extent, reason)

    for node, part in latest.items():
        if scene.signals.follows(part):
            continue
        if node in scene.signals.specs and part.reports.bundle != scene.signals.bundle:
            note(node, None, "none", "runs another bundle")
        elif node not in scene.signals.specs:
            note(
                node,
                None,
                "none",
                "too many channels" if len(part.reports.readings) else "no model yet",
            )
    for node in wrong_clocks:
        note(node, None, "partial", "wrong clock")
    for fault in sorted(ledger.faults, key=lambda fault: fault.kind == OFFLINE):
        if fault.state is State.ACCEPTED and fault.calm_since is None:
            note(fault.evidence.node, fault.evidence.channel, "none", "accepted as dead")
        elif fault.state is State.OPEN and fault.kind in (MISSING, OFFLINE):
            note(fault.evidence.node, fault.evidence.channel, "none", "no readings")
    return {node: list(own.values()) for node, own in found.items()}


def _of_signals(scene: Scene) -> dict[str, dict[str, Cover]]:
    """A code stands for all the channels of its node."""
    signals, neighbours = scene.signals, scene.neighbours
    heeded = np.isfinite(scene.limits.minor)
    own = heeded[: ROWS[Neighbours].start]
    # Later entries are the worse, and take the place of earlier ones.
    lacks: list[tuple[Bools, Extent, Reason]] = [
        (~neighbours.related, "partial", "no neighbours"),
        (neighbours.spread[-1] > WEAK, "partial", "few neighbours"),
        (signals.coded, "partial", "sends no readings"),
        (~own[: ROWS[OwnPast].start].all(axis=0), "partial", "learning"),
        (np.arange(len(signals)) >= signals.modelled, "partial", "no model yet"),
        (~heeded.any(axis=0), "none", "learning"),
    ]
    found: dict[str, dict[str, Cover]] = {}
    for chosen, extent, reason in lacks:
        for signal in np.flatnonzero(chosen).tolist():
            node, name = signals.keys[signal]
            channel = "" if signals.coded[signal] else name
            found.setdefault(node, {})[channel] = Cover(channel, extent, reason)
    return found
