"""The command that runs on a Pi."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from .config import config_option
from .options import broker_options, bundle_option, site_option, state_option

if TYPE_CHECKING:
    from ..core.bundle import Bundle
    from ..core.link import Broker


@click.command()
@click.option("--id", "name", required=True, metavar="ID", help="The node's name.")
@broker_options()
@state_option
@site_option
@bundle_option("The model. Without one, the node sends readings to train on.")
@click.option("--source", type=click.Choice(["stdin"]), default="stdin", help="JSON lines.")
@config_option
def node(
    name: str, broker: "Broker", state: Path, site: str, bundle: "Bundle | None", source: str
) -> None:
    """Score one node's readings, and report them to the gateway."""
    from ..node.service import run_node

    run_node(name, broker, site, state, bundle)


COMMANDS = [node]
