"""The DATA argument and its options, for every command that reads a recording."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .options import parse_period

if TYPE_CHECKING:
    from ..training.data import Recording

T = TypeVar("T")

# By the field of DataOptions that each one sets.
_OPTIONS: dict[str, dict[str, Any]] = {
    "label": {"metavar": "COL", "help": "Column with the site's state."},
    "truth": {"metavar": "COL", "help": "Column that marks known anomalies."},
    "ignore": {
        "metavar": "NAME",
        "multiple": True,
        "help": "Drop a column, node or channel. Repeatable.",
    },
    "node_column": {"metavar": "COL", "help": "Column with the node's name.  [default: node]"},
    "channel_column": {"metavar": "COL", "help": "Column with the channel of each row's value."},
    "node": {"metavar": "NAME", "help": "The node of tables with no node column."},
    "wide": {"metavar": "REGEX", "help": "Split column names: (?P<node>.+)_(?P<channel>.+)"},
    "time_column": {
        "metavar": "COL",
        "multiple": True,
        "help": "Column with the time. Twice for a date and a time of day.",
    },
    "period": {
        "metavar": "TIME",
        "callback": parse_period,
        "help": "Time between readings: 10s, 5min or seconds.",
    },
    "timezone": {"metavar": "ZONE", "help": "Zone of times that have none.  [default: UTC]"},
    "date_order": {"type": click.Choice(["dmy", "mdy", "ymd"]), "help": "How to read 01/02/03."},
    "time_format": {"metavar": "FORMAT", "help": "strptime codes, or s, ms, us, ns or excel."},
    "repeats": {
        "type": click.Choice(["first", "last", "mean"]),
        "help": "What to keep where a time has two values.",
    },
    "exclude": {"metavar": "FROM..TO", "multiple": True, "help": "Drop these times. Repeatable."},
    "missing": {"metavar": "VALUE", "multiple": True, "help": "Means no reading. Repeatable."},
    "decimal": {"type": click.Choice([".", ","]), "help": "Decimal mark."},
    "encoding": {"metavar": "NAME", "default": "utf-8-sig", "help": "Text encoding, if not UTF-8."},
    "sheet": {"metavar": "NAME", "help": "Sheet of a workbook."},
    "skip_bad_rows": {"is_flag": True, "help": "Drop rows with no usable time or node."},
    "site": {"metavar": "NAME", "help": "The site, of a gateway's store that has several."},
    "data_dir": {
        "type": click.Path(file_okay=False, path_type=Path),
        "help": "Read uci: data sets from here, with no download.",
    },
}


def data_options(command: Callable[..., T]) -> Callable[..., T]:
    """Add DATA and its options, and hand the command a loader, `data`, in their place.

    Loading is left to the command so that it can check its other arguments first.
    """

    @wraps(command)
    def with_loader(*args: Any, data: tuple[str, ...], **others: Any) -> T:
        chosen = {name: others.pop(name) for name in _OPTIONS}

        def loader() -> "Recording":
            from ..training.data import DataOptions, load

            return load(data, DataOptions(**chosen))

        return command(*args, data=loader, **others)

    for name, settings in reversed(_OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", **settings)(with_loader)
    return click.argument("data", nargs=-1, required=True)(with_loader)
