"""The command that runs a fleet of MQTT devices as nodes."""

from typing import Any

import click

from .config import config_option
from .node import alarm_option, raw_option
from .options import FILE, broker_options, parse_period, site_option, state_option
from .rules import channel_kind_option, limit_option


@click.command()
@broker_options()
@state_option
@site_option
@click.option(
    "--devices",
    type=click.Choice(["zigbee2mqtt", "chirpstack", "ttn", "home-assistant"]),
    help="The kind of fleet.",
)
@click.option(
    "--base-topic", metavar="TOPIC", help="Where --devices are, if not in the usual place."
)
@click.option("--topic", metavar="FILTER", help="Plain JSON. The wildcards name the device.")
@click.option("--from", "source", metavar="URL", help="The devices' broker, if it is another.")
@click.option("--from-ca-file", type=FILE, help="As --ca-file, for --from.")
@click.option("--from-cert-file", type=FILE, help="As --cert-file, for --from.")
@click.option("--from-key-file", type=FILE, help="As --key-file, for --from.")
@click.option("--from-password-file", type=FILE, help="As --password-file, for --from.")
@click.option("--prefix", default="", metavar="TEXT", help="Put this before each node's name.")
@click.option(
    "--ignore",
    multiple=True,
    metavar="PATTERN",
    help="Leave out these nodes or channels, such as 'lamp*'. Repeatable.",
)
@click.option("--max-devices", type=click.IntRange(1), default=500, help="Any more are refused.")
@click.option(
    "--bundle", type=FILE, help="The model. Devices that it lacks send readings to train on."
)
@click.option(
    "--period",
    callback=parse_period,
    metavar="TIME",
    help="Time between a device's readings until it has a model.  [default: its own pace]",
)
@raw_option
@alarm_option
@limit_option
@channel_kind_option
@click.option(
    "--outbox-size",
    type=click.IntRange(1),
    default=8,
    metavar="MB",
    help="The most to keep of each device's undelivered reports.",
)
@config_option
def bridge(**options: Any) -> None:
    """Find the devices on an MQTT broker, and run each as a node."""
    from ..core.allocator import hand_back_large_blocks
    from ..node.bridge.service import run_bridge
    from ..node.bridge.settings import BridgeSettings

    hand_back_large_blocks()
    run_bridge(BridgeSettings.parse(**options))


COMMANDS = [bridge]
