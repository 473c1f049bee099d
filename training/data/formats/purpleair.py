"""PurpleAir: the files on a sensor's SD card, and the downloads from its service."""

import re
from dataclasses import replace

from ..table import Hints, Table

_SIGNATURES = (("UTCDateTime", "mac_address"), ("time_stamp", "sensor_index"))  # time and node
_HOUSEKEEPING = ("firmware_ver", "hardware", "adc", "mem", "memory", "rssi", "uptime")
_UNITS = {
    r"current_\w+_f|temperature": "°F",
    r"(current_)?humidity": "%",
    r"pressure": "hPa",
    r"pm[\d._]+_(atm|cf_1)(_[ab])?": "µg/m³",
}


def read(table: Table) -> Table | None:
    columns = list(table.cells.columns)
    for time, node in _SIGNATURES:
        if time in columns and node in columns:
            units = {
                name: unit
                for name in columns
                for pattern, unit in _UNITS.items()
                if re.fullmatch(pattern, name)
            }
            hints = Hints(time=time, node=node, dropped=_HOUSEKEEPING, units=units)
            return replace(table, hints=hints)
    return None
