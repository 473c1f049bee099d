"""The archive of sensor.community, which has a file for each sensor and day, in UTC."""

from dataclasses import replace

from ..table import Hints, Table

_ABOUT = ("sensor_type", "location", "lat", "lon")
_HINTS = Hints(
    time="timestamp",
    offset=0,
    node="sensor_id",
    used=(*_ABOUT, "altitude", "durP1", "ratioP1", "durP2", "ratioP2"),
    units=dict.fromkeys(("P0", "P1", "P2", "P4"), "µg/m³")
    | {"temperature": "°C", "humidity": "%", "pressure": "Pa", "pressure_sealevel": "Pa"},
    missing=("unavailable",),
)


def read(table: Table) -> Table | None:
    known = {"sensor_id", "timestamp", *_ABOUT} <= set(table.cells.columns)
    return replace(table, hints=_HINTS) if known else None
