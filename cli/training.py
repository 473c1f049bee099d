"""The commands that make a bundle."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .config import config_option
from .data_options import data_options
from .options import FILE, NEW_FILE
from .rules import CHANNEL_KIND

if TYPE_CHECKING:
    from ..training.data import Recording
    from ..training.settings import Settings

T = TypeVar("T")

_COUNT = click.IntRange(1)
_POSITIVE = click.FloatRange(0, min_open=True)

# By the argument of Settings.parse that each one sets.
_OPTIONS: dict[str, dict[str, Any]] = {
    "--seed": {
        "type": click.IntRange(0, 2**32 - 1),
        "default": 0,
        "help": "Makes a run repeatable.",
    },
    "--frame": {"type": _COUNT, "metavar": "READINGS", "help": "Readings that make one report."},
    "--code-size": {
        "type": click.IntRange(1, 256),
        "metavar": "N",
        "help": "Values in a node's code.",
    },
    "--raw/--no-raw": {"default": True, "help": "Nodes of up to 32 channels send their readings."},
    "--budget": {"type": _POSITIVE, "default": 0.25, "help": "False incidents per node-week."},
    "--unit": {"metavar": "CHANNEL=UNIT", "multiple": True, "help": "A channel's unit."},
    "--valid": {"metavar": "CHANNEL=LOW:HIGH", "multiple": True, "help": "A channel's range."},
    "--matters": {
        "metavar": "CHANNEL=SIZE",
        "multiple": True,
        "help": "The smallest deviation to report.",
    },
    "--channel-kind": CHANNEL_KIND,
}


def training_options(command: Callable[..., T]) -> Callable[..., T]:
    """Add the options of training, and hand the command one `settings` in their place."""

    @wraps(command)
    def with_settings(*args: Any, **others: Any) -> T:
        from ..training.settings import Settings

        names = (option.split("/")[0][2:].replace("-", "_") for option in _OPTIONS)
        settings = Settings.parse(**{name: others.pop(name) for name in names})
        return command(*args, settings=settings, **others)

    for option, details in reversed(_OPTIONS.items()):
        click.option(option, **details)(with_settings)
    return with_settings


@click.command()
@click.option("--out", type=NEW_FILE, required=True, metavar="BUNDLE", help="The file to write.")
@click.option("--faults", type=FILE, help="Known faults in the data, one JSON object a line.")
@training_options
@data_options
@config_option
def train(
    data: Callable[[], "Recording"], out: Path, faults: Path | None, settings: "Settings"
) -> None:
    """Train, calibrate and export the models, from a recording of mostly healthy readings.

    DATA is a gateway's state folder, a table, a folder with a table for each node, or uci:dsa,
    uci:har, uci:gas or uci:forest.
    """
    from ..training.commands import make_bundle
    from ..training.prepare.known_faults import with_known_faults

    recording = data().training_part()
    make_bundle(with_known_faults(recording, faults) if faults else recording, settings, out)


@click.command()
@click.argument("checkpoint", type=FILE)
@click.option("--out", type=NEW_FILE, required=True, metavar="BUNDLE", help="The file to write.")
@config_option
def export(checkpoint: Path, out: Path) -> None:
    """Export a checkpoint to a bundle again."""
    from ..training.checkpoint import load

    bundle = load(checkpoint).bundle()
    bundle.save(out)
    click.echo(f"Bundle {bundle.id}: {out}")


COMMANDS = [train, export]
