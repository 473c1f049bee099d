"""Campbell Scientific's TOA5: a row about the logger, the names, their units and their sampling."""

from dataclasses import replace

from ..table import Hints, Table

# What the loggers write for a failed or over-range measurement in their two-byte numbers.
MARKERS = ("-7999", "7999", "-6999")


def read(table: Table) -> Table | None:
    about = next((row for row in table.titles if row[:1] == ["TOA5"]), None)
    if about is None:
        return None
    _, station, _, serial, _, _, _, name = [*about, *[""] * 8][:8]
    cells, units = table.cells, dict[str, str]()
    if len(cells) and cells.iloc[0, 0] == "TS":
        units = {str(column): str(unit) for column, unit in cells.iloc[0].dropna().items()}
        cells = cells.iloc[1:]
    if len(cells) and cells.iloc[:1, 0].isna().all():
        cells = cells.iloc[1:]
    hints = Hints(
        station=station, editions=(name, serial), dropped=("RECORD",), units=units, missing=MARKERS
    )
    return replace(table, cells=cells, hints=hints)
