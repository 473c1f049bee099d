"""Decide which node each excerpt belongs to."""

import logging
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

from .excerpts import Excerpt
from .files import File
from .options import DataOptions

log = logging.getLogger(__name__)

Named = list[tuple[str, Excerpt]]


class Found(NamedTuple):
    excerpt: Excerpt
    file: File
    in_folder: bool  # or in an archive of several tables


def name_nodes(found: list[Found], options: DataOptions) -> Named:
    named: Named = []
    stations, lone = defaultdict[str, list[Excerpt]](list), list[Found]()
    for one in found:
        if node := one.excerpt.node or options.node:
            named.append((node, one.excerpt))
        elif one.excerpt.station:
            stations[one.excerpt.station].append(one.excerpt)
        elif one.in_folder:
            named.append((one.file.name.stem, one.excerpt))
        else:
            lone.append(one)
    for station, excerpts in stations.items():
        named += _name_editions(station, excerpts)
    return _with_one_spelling(named + _name_lone_tables(lone))


def _follow_one_another(excerpts: list[Excerpt]) -> bool:
    clocks = [one.facts["time"] for one in excerpts if "time" in one.facts]
    spans = sorted((clock.min(), clock.max()) for clock in clocks)
    in_turn = all(end <= start for (_, end), (start, _) in pairwise(spans))
    return len(excerpts) < 2 or (len(spans) == len(excerpts) and in_turn)


def _name_editions(station: str, excerpts: list[Excerpt]) -> Named:
    """A station's hourly and daily tables are two nodes, as are two loggers with one name."""
    if _follow_one_another(excerpts):
        return [(station, one) for one in excerpts]
    shared = set(excerpts[0].editions).intersection(*(one.editions for one in excerpts))
    return [
        ("-".join([station, *(mark for mark in one.editions if mark not in shared)]), one)
        for one in excerpts
    ]


def _name_lone_tables(lone: list[Found]) -> Named:
    """Tables that follow one another are one node; tables that overlap cannot be."""
    by_file = list({one.file.path: one.excerpt for one in lone}.values())
    if _follow_one_another(by_file):
        return [("node", one.excerpt) for one in lone]
    names = [one.file.name.stem for one in lone]
    if len(set(names)) < len(by_file):
        names = [f"{one.file.path.parent.name}-{one.file.name.stem}" for one in lone]
    log.info("The tables overlap in time, so each is a node. --node NAME makes them one.")
    return [(name, one.excerpt) for name, one in zip(names, lone, strict=True)]


def _with_one_spelling(named: Named) -> Named:
    """Names that differ only in case or in how accents are composed are a slip of the hand.

    Only two values of one channel at one time prove that they are two nodes.
    """
    alike = defaultdict[str, dict[str, list[Excerpt]]](dict)
    for name, excerpt in named:
        alike[normalize("NFC", name).casefold()].setdefault(name, []).append(excerpt)
    right: dict[str, str] = {}
    for spellings in alike.values():
        if len(spellings) == 1:
            continue
        cells = {name: _cells(own) for name, own in spellings.items()}
        usual, *rare = sorted(cells, key=lambda name: -len(cells[name]))
        for name in rare:
            if cells[name] and cells[name].isdisjoint(cells[usual]):
                log.warning("Took the node %a for a spelling of %a", name, usual)
                right[name] = usual
            else:
                log.warning("%a and %a are two nodes, though they look alike", name, usual)
    return [(right.get(name, name), excerpt) for name, excerpt in named]


def _cells(excerpts: list[Excerpt]) -> set[tuple[str, object]]:
    """The channel and the time of each value."""
    return {
        (channel, time)
        for one in excerpts
        if "time" in one.facts
        for channel in one.values.columns
        for time in one.facts["time"][one.values[channel].notna()]
    }
