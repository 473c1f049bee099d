"""The commands that run on a Pi."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from .config import config_option
from .options import FILE, broker_options, parse_period, site_option, state_option
from .rules import channel_kind_option, limit_option

T = TypeVar("T")

raw_option = click.option(
    "--raw/--no-raw", default=True, help="Whether readings may leave the node."
)
alarm_option = click.option(
    "--on-alarm", default="", metavar="COMMAND", help="Run this as an alarm starts."
)

_OPTIONS = [
    click.option("--id", "name", required=True, metavar="ID", help="The node's name."),
    broker_options(),
    state_option,
    site_option,
    click.option(
        "--bundle", type=FILE, help="The model. Without one, the node sends readings to train on."
    ),
    click.option(
        "--source",
        type=click.UNPROCESSED,
        multiple=True,
        default=["stdin"],
        metavar="stdin",
        help="JSON lines. Other sources are [[source]] tables in --config.",
    ),
    click.option(
        "--period",
        callback=parse_period,
        metavar="TIME",
        help="Time between readings.  [default: the fastest source's]",
    ),
    raw_option,
    alarm_option,
    limit_option,
    channel_kind_option,
    click.option(
        "--outbox-size",
        type=click.IntRange(1),
        default=512,
        metavar="MB",
        help="The most to keep of undelivered reports.",
    ),
    config_option,
]


def _node_options(command: Callable[..., T]) -> Callable[..., T]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@_node_options
def node(**options: Any) -> None:
    """Read one node's sensors, score them, and report to the gateway."""
    from ..core.allocator import hand_back_large_blocks
    from ..node.service import run_node
    from ..node.settings import NodeSettings

    hand_back_large_blocks()
    run_node(NodeSettings.parse(**options))


@click.command()
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    default=10,
    help="The longest to wait for each sensor, and for the broker.",
)
@_node_options
def doctor(seconds: float, **options: Any) -> None:
    """Check a node's sensors, broker, clock, disk and model, and say what to fix."""
    from ..node.settings import NodeSettings
    from ..ops.doctor import run_doctor

    run_doctor(NodeSettings.parse(**options), seconds)


COMMANDS = [node, doctor]
