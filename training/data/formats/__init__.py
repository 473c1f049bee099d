"""The exports of loggers and services. Each reader knows its own by a signature.

A reader takes a table as the one table reader found it, and adds what its maker's conventions
say, as `Hints`. It keeps the columns under their own names, so that options can still name them.
"""

from collections.abc import Iterator
from dataclasses import replace

from ..files import File
from ..options import DataOptions
from ..table import Table, read_table
from . import hobo, home_assistant, influx, purpleair, sensor_community, thingspeak, toa5

_READERS = (toa5, hobo, influx, home_assistant, thingspeak, purpleair, sensor_community)


def read_tables(file: File, options: DataOptions) -> Iterator[Table]:
    for lines_above, block in influx.blocks(file.read()):
        table = read_table(file, block, options)
        table = replace(table, cells=table.cells.set_axis(table.cells.index + lines_above))
        yield next((known for reader in _READERS if (known := reader.read(table))), table)
