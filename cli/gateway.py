"""The commands that run a gateway and read its store."""

import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .config import config_option
from .options import broker_options, bundle_option, place_options
from .rules import limit_option, switched_off_option

if TYPE_CHECKING:
    from ..core.bundle import Bundle
    from ..core.link import Broker
    from ..gateway.store import History

T = TypeVar("T")

http_option = click.option(
    "--http",
    metavar="HOST:PORT|off",
    show_default="127.0.0.1:8471, or a free port",
    help="The dashboard. Beyond loopback it needs a password in ODDMOTE_DASHBOARD_PASSWORD.",
)


def alert_option(*, required: bool = False) -> Callable[[T], T]:
    option: Any = click.option(
        "--alert",
        "alerts",
        multiple=True,
        required=required,
        metavar="URL",
        envvar="ODDMOTE_ALERTS",
        show_envvar=True,
        help="An Apprise URL to alert. Repeat it for more.",
    )
    return option


def site_history(command: Callable[..., T]) -> Callable[..., T]:
    """Add the options that find a site's store, and hand the command it as `stored`."""

    @place_options
    @click.option("--site", metavar="NAME", help="Needed where the store has several.")
    @wraps(command)
    def with_history(*args: Any, place: Path | str, site: str | None, **others: Any) -> T:
        from ..gateway.store import History, open_store

        return command(*args, stored=History.of(open_store(place), site), **others)

    return with_history


@click.command()
@broker_options()
@place_options
@click.option(
    "--site",
    "sites",
    multiple=True,
    default=["default"],
    metavar="NAME",
    help="The site's name. With --store, repeat it for more.",
)
@bundle_option("The model. Without one, each channel is compared with its own past.")
@click.option(
    "--grace",
    type=click.FloatRange(0, min_open=True),
    default=30.0,
    metavar="SECONDS",
    help="How long a tick waits for a node.",
)
@http_option
@alert_option()
@click.option(
    "--alert-on",
    type=click.Choice(["major", "all"]),
    default="major",
    help="The incidents that alert at once. The others wait for a daily digest.",
)
@click.option("--home-assistant", is_flag=True, help="Show the nodes in Home Assistant, by MQTT.")
@click.option("--quality", is_flag=True, help="Publish each channel's flag and estimate, by MQTT.")
@limit_option
@switched_off_option
@click.option(
    "--mute",
    "mutes",
    multiple=True,
    metavar="[NODES=]WHEN",
    help="When alerts are held back each week, such as 'sun 02:00-04:00'. Repeatable.",
)
@click.option(
    "--timezone", metavar="ZONE", help="The site's time zone, such as Europe/Paris.  [default: UTC]"
)
@config_option
def gateway(
    broker: "Broker",
    place: Path | str,
    sites: tuple[str, ...],
    bundle: "Bundle | None",
    grace: float,
    http: str | None,
    alerts: tuple[str, ...],
    alert_on: str,
    home_assistant: bool,
    quality: bool,
    limits: tuple[str, ...],
    switched_off: tuple[str, ...],
    mutes: tuple[str, ...],
    timezone: str | None,
) -> None:
    """Store the nodes' reports, score them against each other, and raise incidents."""
    from ..gateway.alerts.destination import Destination
    from ..gateway.rules import Rules
    from ..gateway.runtime.daemon import Outlets, run_gateway
    from ..gateway.web.server import Address

    if len(sites) > 1 and (isinstance(place, Path) or bundle):
        raise click.UsageError("Several sites need --store, and get their bundles by `deploy`.")
    outlets = Outlets(
        Address.parse(http), Destination.each(alerts), home_assistant, alert_on == "major", quality
    )
    rules = Rules.parse(limits, switched_off, mutes, timezone)
    run_gateway(broker, sites, place, bundle, grace, outlets, rules, timezone)


@click.command()
@click.argument("what", type=click.Choice(["readings", "scores", "incidents"]))
@site_history
@config_option
def history(what: str, stored: "History") -> None:
    """Print what a gateway has stored, as CSV."""
    from ..gateway.display import spreadsheets
    from ..gateway.store.feedback import verdicts

    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out:
        if what == "readings":
            spreadsheets.write_readings(stored, out)
        elif what == "scores":
            spreadsheets.write_scores(stored.scores(), out)
        else:
            spreadsheets.write_incidents(verdicts(stored), out)


COMMANDS = [gateway, history]
