"""The commands that run a gateway and read its store."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .config import config_option
from .options import broker_options, bundle_option, site_option, state_option

if TYPE_CHECKING:
    from ..core.bundle import Bundle
    from ..core.link import Broker


@click.command()
@broker_options()
@state_option
@site_option
@bundle_option("The model. Without one, the gateway records readings to train on.")
@click.option(
    "--grace",
    type=click.FloatRange(0, min_open=True),
    default=30.0,
    metavar="SECONDS",
    help="How long a tick waits for a node.",
)
@click.option("--http", default="off", metavar="HOST:PORT|off", help="The dashboard.")
@config_option
def gateway(
    broker: "Broker", state: Path, site: str, bundle: "Bundle | None", grace: float, http: str
) -> None:
    """Store the nodes' reports, score them against each other, and raise incidents."""
    from ..gateway.daemon import run_gateway

    run_gateway(broker, site, state, bundle, grace)


@click.command()
@click.argument("what", type=click.Choice(["readings", "scores", "incidents"]))
@state_option
@click.option("--site", metavar="NAME", help="Needed where the store has several.")
@config_option
def history(what: str, state: Path, site: str | None) -> None:
    """Print what a gateway has stored, as CSV."""
    from ..gateway import spreadsheets
    from ..gateway.store import History, open_store

    stored = History.of(open_store(state), site)
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out:
        if what == "readings":
            spreadsheets.write_readings(stored, out)
        elif what == "scores":
            spreadsheets.write_scores(stored.scores(), out)
        else:
            spreadsheets.write_incidents(stored.incidents(), out)


COMMANDS = [gateway, history]
