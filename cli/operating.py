"""The commands that do from a terminal what the dashboard does."""

from contextlib import closing, suppress
from datetime import datetime
from getpass import getuser
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core.errors import OddmoteError
from .config import config_option
from .gateway import alert_option, site_history
from .options import broker_options, parse_period, store_options

if TYPE_CHECKING:
    from ..core.broker import Broker
    from ..gateway.store import History

WAIT = 30  # seconds, for a broker's answer


@click.command()
@store_options
@broker_options(required=False)
@click.option("--site", metavar="NAME", help="Needed where the store has several.")
@click.option("--json", "as_json", is_flag=True, help="Print what the API's /api/site gives.")
@config_option
def status(
    state: Path | None, store: str | None, broker: "Broker | None", site: str | None, as_json: bool
) -> None:
    """Print a site's open incidents and the state of its nodes.

    It reads the gateway's store or, given only a broker, what that retains.
    """
    from ..core.messages import to_json
    from ..core.topics import Topics
    from ..gateway.display.advice import first_steps
    from ..gateway.display.overview import survey
    from ..gateway.display.retained import subscriptions, survey_retained
    from ..gateway.display.terminal import site_lines
    from ..gateway.store import History, open_store
    from ..gateway.store.journal import wall_clock
    from ..ops.connection import Connection

    steps = None
    if place := store or state:
        view = survey(history := History.of(open_store(place), site), wall_clock())
        steps = first_steps(view, history.store)
    elif broker:
        topics = Topics(site or "default")
        with closing(Connection(broker, subscriptions(topics), topics.echo, WAIT)) as connection:
            view = survey_retained(topics, connection.latest, wall_clock())
        click.echo(
            "As the broker has it. Only the gateway knows mutes, verdicts and cover.", err=True
        )
    else:
        raise click.UsageError("Give the gateway's --state or --store, or the site's --broker.")
    click.echo(to_json(view) if as_json else "\n".join(site_lines(view, wall_clock(), steps)))


@click.command()
@click.argument("incident_id", metavar="ID")
@site_history
@click.option(
    "--acknowledge/--unacknowledge", "acknowledged", default=None, help="Whether it is in hand."
)
@click.option("--false/--real", default=None, help="Whether nothing was wrong after all.")
@click.option("--kind", metavar="KIND", help="What it really was, such as drift.")
@click.option("--accept", "accepted", is_flag=True, default=None, help="It is the new normal.")
@click.option("--note", metavar="TEXT", help="Anything worth remembering.")
@config_option
def incident(incident_id: str, stored: "History", **said: Any) -> None:
    """Print an incident, after recording what you say of it."""
    from ..gateway.display.terminal import incident_lines
    from ..gateway.store.feedback import Change, actions_on, judge

    change = Change(**{name: value for name, value in said.items() if value is not None})
    who = ""
    with suppress(KeyError, OSError):  # a container's user may have no name
        who = getuser()
    one = judge(stored, incident_id, change, who)
    click.echo("\n".join(incident_lines(one, stored.zone(), actions_on(stored, incident_id))))


@click.command()
@click.argument("nodes", nargs=-1)
@site_history
@click.option("--for", "duration", callback=parse_period, metavar="DURATION", help="Such as 2h.")
@click.option("--until", type=datetime.fromisoformat, metavar="TIME", help="ISO 8601; UTC if bare.")
@click.option("--off", is_flag=True, help="End the mute. The site's leaves the nodes' own.")
@config_option
def mute(
    nodes: tuple[str, ...],
    stored: "History",
    duration: int | None,
    until: datetime | None,
    off: bool,
) -> None:
    """Hold back the alerts of these nodes, or of the whole site, as for maintenance."""
    from ..core.times import from_datetime, to_datetime
    from ..gateway.display.overview import set_mute
    from ..gateway.display.wording import moment
    from ..gateway.store.feedback import Mutes
    from ..gateway.store.journal import wall_clock

    if sum(map(bool, (duration, until, off))) != 1:
        raise click.UsageError("give one of --for, --until and --off.")
    now = wall_clock()
    stop = now + duration if duration else until and from_datetime(until)
    end = set_mute(stored, nodes, stop, now)
    click.echo(f"Muted until {moment(end, stored.zone())}." if end else "The mute has ended.")
    if off and (whole := Mutes(stored, now).until()):
        click.echo(f"The whole site stays muted until {moment(to_datetime(whole), stored.zone())}.")


@click.command()
@click.argument("number", metavar="[N]", type=float, required=False)
@site_history
@click.option("--reset", is_flag=True, help="Go back to the bundle's budget.")
@config_option
def budget(number: float | None, stored: "History", reset: bool) -> None:
    """Print the site's budget of false incidents per node-week, after setting it to N.

    A running gateway follows within seconds, with no retraining.
    """
    from ..gateway.display.overview import budget_of
    from ..gateway.store.requests import set_budget

    if reset and number is not None:
        raise click.UsageError("give either N or --reset.")
    if reset or number is not None:
        set_budget(stored, number)
    click.echo(f"The budget is {budget_of(stored):g} false incidents per node-week.")


@click.command()
@alert_option(required=True)
@config_option
def test_alert(alerts: tuple[str, ...]) -> None:
    """Send a test alert to each URL."""
    from ..gateway.alerts.destination import Destination, Undelivered
    from ..gateway.alerts.message import TEST

    failures: list[str] = []
    for destination in Destination.each(alerts):
        try:
            destination.send(TEST)
            click.echo(f"Sent to {destination.name}.")
        except Undelivered as error:
            failures.append(str(error))
    if failures:
        raise OddmoteError("\n".join(failures))


COMMANDS = [status, incident, mute, budget, test_alert]
