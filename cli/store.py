"""`oddmote store`: backups, limits and deletions."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .config import config_option
from .gateway import site_history
from .options import FOLDER, place_options

if TYPE_CHECKING:
    from ..gateway.store import History

_POSITIVE = click.FloatRange(0, 1e6, min_open=True)


@click.group()
def store() -> None:
    """Back up, move, limit and prune a gateway's store."""


@store.command()
@click.argument("folder", type=FOLDER)
@place_options
@config_option
def backup(folder: Path, place: Path | str) -> None:
    """Copy the store into FOLDER. The gateway may go on running."""
    _copy(place, folder)


@store.command()
@click.argument("folder", type=FOLDER)
@place_options
@config_option
def restore(folder: Path, place: Path | str) -> None:
    """Copy the backup in FOLDER to a new state folder or an empty database."""
    _copy(folder, place)


@store.command()
@click.option("--state", type=FOLDER, required=True, help="The stopped gateway's folder.")
@click.option("--store", "url", required=True, metavar="URL", help="An empty PostgreSQL database.")
@config_option
def move(state: Path, url: str) -> None:
    """Copy a SQLite store to PostgreSQL, whole. The folder is left as it is."""
    from ..core.process import sole_use

    with sole_use(state, "gateway"):
        _copy(state, url)


def _copy(source: Path | str, target: Path | str) -> None:
    from ..gateway.store import open_store
    from ..gateway.store.copying import copy_store

    copy_store(open_store(source), target)


@store.command()
@click.option("--days", type=_POSITIVE, help="How long reports and scores stay at full rate.")
@click.option("--gigabytes", type=_POSITIVE, help="The size past which the oldest go sooner.")
@site_history
@config_option
def limit(days: float | None, gigabytes: float | None, stored: "History") -> None:
    """Show a site's size and limits, after setting those given."""
    from ..core.times import DAY
    from ..gateway.store.requests import set_limits

    keep = None if days is None else round(days * DAY)
    set_limits(stored, keep, None if gigabytes is None else round(gigabytes * 1e9))
    site = stored.overview()
    click.echo(
        f"Site {stored.site} takes {site.size / 1e9:.2f} of {site.max_size / 1e9:g} GB, "
        f"and keeps full rate for {site.keep / DAY:g} days."
    )


@store.command()
@click.argument("what", type=click.Choice(["recordings", "incidents"]))
@click.option("--before", type=click.DateTime(), required=True, help="By the data's time, in UTC.")
@site_history
@config_option
def drop(what: str, before: datetime, stored: "History") -> None:
    """Delete what is otherwise kept: recordings for training, or closed incidents."""
    from ..core.times import from_datetime
    from ..gateway.store import requests

    if what == "recordings":
        click.echo(f"Dropped {requests.drop_recordings(stored, from_datetime(before)):,} reports.")
    else:
        click.echo(f"Dropped {requests.drop_incidents(stored, from_datetime(before)):,} incidents.")


@store.command()
@click.argument("nodes", nargs=-1, required=True)
@site_history
@config_option
def forget(nodes: tuple[str, ...], stored: "History") -> None:
    """Stop expecting nodes that are gone for good. One that reports again is back."""
    from ..gateway.store import requests

    requests.forget(stored, nodes)


COMMANDS = [store]
