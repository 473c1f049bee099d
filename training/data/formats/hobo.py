"""Onset's HOBOware, whose columns have names such as `Temp, °F (LGR S/N: 111, LBL: loft)`."""

import re
from collections import Counter
from dataclasses import replace

from ..table import Hints, Table

_TIME = re.compile(r"(Date )?Time, GMT")
_MEASUREMENT = re.compile(r"(?P<name>[^,(]+), (?P<unit>[^(]+?)(?: \((?P<notes>.*)\))?")
_TITLE = "Plot Title:"


def read(table: Table) -> Table | None:
    columns = list(table.cells.columns)
    if not any(map(_TIME.match, columns)):
        return None
    found = [_MEASUREMENT.fullmatch(name) for name in columns if not _TIME.match(name)]
    measured = {match.string: match for match in found if match}
    counts = Counter(match["name"] for match in measured.values())
    titles = [row[0] for row in table.titles if row and row[0].startswith(_TITLE)]
    hints = Hints(
        station=titles[0].removeprefix(_TITLE).strip() if titles else "",
        editions=("".join(re.findall(r"LGR S/N: (\d+)", " ".join(columns))[:1]),),
        dropped=("#",),
        names={name: _channel(match, counts[match["name"]]) for name, match in measured.items()},
        units={name: match["unit"] for name, match in measured.items()},
    )
    # An event, such as a coupler being attached, has a row of its own between the readings.
    cells = table.cells.dropna(how="all", subset=list(measured) or None)
    return replace(table, cells=cells, hints=hints)


def _channel(match: re.Match[str], namesakes: int) -> str:
    """Probes of one kind are told apart by the user's label, or else by all of their names."""
    if namesakes == 1:
        return match["name"]
    label = re.search(r"LBL: (.+)", match["notes"] or "")
    return f"{match['name']} {label[1]}" if label else match.string
