"""The network as a picture: where its nodes and links go. templates/parts.html draws it.

A small site is a ring with its names. A large one is a grid of dots, with the links of only its
nodes in alarm, as all of them would be a blot.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...core.manifest import Manifest

WIDTH = 400
RING = 32  # nodes at most
RADIUS = 115
LABEL = 11  # characters that fit beside a ring
TRACED = 10  # nodes in alarm whose links a grid shows


@dataclass(frozen=True)
class Dot:
    name: str
    state: str
    x: float
    y: float
    angle: float | None = None  # in degrees from the centre of a ring, where its name goes
    label: str = ""  # its name, as much as fits


@dataclass(frozen=True)
class Picture:
    height: float
    radius: float  # of a dot
    dots: list[Dot]
    links: list[tuple[Dot, Dot]]  # a node, and one that it is predicted from


def natural(name: str) -> list[str | int]:
    """A sort key that puts room-2 before room-10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def short_names(names: Sequence[str]) -> list[str]:
    """No two are equal. A long name loses the words that all long names have, then its middle."""

    def words(name: str) -> list[str]:
        return re.findall(r"[^\W_]+", name)

    long = [set(words(name)) for name in names if len(name) > LABEL]
    shared = long[0].intersection(*long) if len(long) > 1 else set[str]()

    def shorten(name: str) -> str:
        if len(name) > LABEL and shared:
            name = "…" + "-".join(word for word in words(name) if word not in shared)
        return name if len(name) <= LABEL else f"{name[: LABEL // 2]}…{name[-(LABEL // 2) :]}"

    labels = [*map(shorten, names)]
    counts = Counter(labels)
    return [
        label if counts[label] == 1 else f"{label[: LABEL - 4]} #{number}"
        for number, label in enumerate(labels, 1)
    ]


def picture(states: Mapping[str, str], manifest: Manifest | None) -> Picture:
    names, count = sorted(states, key=natural), len(states)
    dots: dict[str, Dot] = {}
    if count <= RING:
        height, radius, traced = WIDTH if count > 12 else 0.8 * WIDTH, 9, set(names)
        for i, (name, label) in enumerate(zip(names, short_names(names), strict=True)):
            angle = 360 * i / count - 90
            x, y = (RADIUS * way(math.radians(angle)) for way in (math.cos, math.sin))
            dots[name] = Dot(name, states[name], WIDTH / 2 + x, height / 2 + y, angle, label)
    else:
        columns = math.ceil(math.sqrt(1.5 * count))
        cell = WIDTH / columns
        height, radius = cell * math.ceil(count / columns), 0.36 * cell
        traced = set([name for name in names if states[name] == "alarm"][:TRACED])
        for i, name in enumerate(names):
            row, column = divmod(i, columns)
            dots[name] = Dot(name, states[name], (column + 0.5) * cell, (row + 0.5) * cell)
    specs = manifest.nodes if manifest else ()
    pairs = {
        (min(spec.name, specs[i].name), max(spec.name, specs[i].name))
        for spec in specs
        if spec.name in traced
        for i in spec.neighbours
    }
    links = [(dots[a], dots[b]) for a, b in sorted(pairs) if a in dots and b in dots]
    return Picture(height, radius, list(dots.values()), links)
