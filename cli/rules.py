"""The options that state kinds of channel, plain limits and schedules, for several commands."""

from typing import Any

import click

CHANNEL_KIND: dict[str, Any] = {
    "metavar": "CHANNEL=KIND",
    "multiple": True,
    "help": "One of level, total, angle, state, held and mostly-zero.",
}
channel_kind_option = click.option("--channel-kind", **CHANNEL_KIND)
limit_option = click.option(
    "--limit",
    "limits",
    multiple=True,
    metavar="RULE",
    help="Such as 'fridge*/temperature above 8 °C for 30min'. Repeatable.",
)
switched_off_option = click.option(
    "--switched-off",
    multiple=True,
    metavar="[NODES=]WHEN",
    help="When nodes are off, and so not offline, such as 'pump*=mon-fri 18:00-06:00'. Repeatable.",
)
