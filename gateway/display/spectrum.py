"""An incident's spectrum beside the usual one: which frequencies moved, in words and as a chart."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.bands import Band, parse_band
from ...core.messages import Evidence

CLEAR = 2.5  # dB; the level of a healthy band seldom stays this far from its usual one
NAMED = 3  # peaks that a sentence gives
WIDTH, HEIGHT = 400, 130  # of a chart's lines, in the units of its drawing
MARKS = (10, 30, 100, 300, 1000, 3000, 10_000, 30_000)  # Hz


class Level(NamedTuple):
    band: Band
    actual: float  # dB, as is the next
    usual: float

    @property
    def rise(self) -> float:
        return self.actual - self.usual


@dataclass(frozen=True)
class Chart:
    title: str
    actual: str  # these two are the points of an SVG polyline
    usual: str
    frequencies: list[tuple[float, str]]  # the axes' marks, each with its place
    decibels: list[tuple[float, str]]


def changes(seen: Evidence) -> str:
    """Such as `it rose by 6.0 dB at 25 Hz, and its envelope rose by 9.1 dB at 145 Hz`.

    A rise lifts the whole expected spectrum a little, so falls are named only if nothing rose.
    """
    if not (worst := parse_band(seen.channel or "")):
        return ""
    spectra = _spectra(seen, worst)
    for choose in (partial(_peaks, sign=1), partial(_peaks, sign=-1), partial(_only, band=worst)):
        named = zip(("it", "its envelope"), map(choose, spectra), strict=True)
        if clauses := [f"{subject} {_moved(levels)}" for subject, levels in named if levels]:
            return ", and ".join(clauses)
    return ""


def charts(seen: Evidence) -> list[Chart]:
    worst = parse_band(seen.channel or "")
    return [_chart(levels) for levels in _spectra(seen, worst) if len(levels) > 1] if worst else []


def _spectra(seen: Evidence, worst: Band) -> list[list[Level]]:
    """The spectrum of the worst band's axis and then that of its envelope, each by frequency."""
    bands = ((parse_band(name), actual, usual) for name, actual, usual in seen.spectrum)
    levels = sorted(Level(band, *rest) for band, *rest in bands if band and band.axis == worst.axis)
    return [[one for one in levels if one.band.envelope == envelope] for envelope in (False, True)]


def _peaks(levels: list[Level], sign: int) -> list[Level]:
    """A tone shows in two bands, so only one that moved more than those beside it is named."""
    moves = sign * np.array([0, *(one.rise for one in levels), 0])
    tops = (moves[1:-1] >= np.maximum(moves[:-2], CLEAR)) & (moves[1:-1] > moves[2:])
    peaks = [one for one, top in zip(levels, tops, strict=True) if top]
    return sorted(peaks, key=lambda one: -abs(one.rise))[:NAMED]


def _only(levels: list[Level], band: Band) -> list[Level]:
    return [one for one in levels if one.band == band]


def _moved(levels: list[Level]) -> str:
    sizes = " and ".join(f"{abs(one.rise):.1f} dB at {one.band.centre} Hz" for one in levels)
    return f"{'rose' if levels[0].rise > 0 else 'fell'} by {sizes}"


def _chart(levels: list[Level]) -> Chart:
    first, last = levels[0].band, levels[-1].band
    values = np.array([(one.actual, one.usual) for one in levels]).T
    low, high = 10 * (float(values.min()) // 10), 10 * (float(values.max()) // 10 + 1)

    def x(frequency: int) -> float:
        return round(WIDTH * float(np.log(frequency / first.centre) / span), 1)

    def y(level: float) -> float:
        return round(HEIGHT * float((high - level) / (high - low)), 1)

    span = np.log(last.centre / first.centre) or 1
    actual, usual = (
        " ".join(
            f"{x(one.band.centre)},{y(level)}" for one, level in zip(levels, line, strict=True)
        )
        for line in values
    )
    return Chart(
        f"Spectrum of {'the envelope of ' * first.envelope}{first.axis}",
        actual,
        usual,
        [(x(mark), f"{mark} Hz") for mark in MARKS if first.centre <= mark <= last.centre],
        [(y(level), f"{level:g} dB") for level in (low, (low + high) / 2, high)],
    )
