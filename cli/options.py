"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..core.durations import parse_duration
from ..core.errors import InputError

if TYPE_CHECKING:
    from ..core.bundle import Bundle

T = TypeVar("T")

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

site_option = click.option("--site", default="default", metavar="NAME", help="The site's name.")
state_option = click.option("--state", type=FOLDER, required=True, help="Where its files are kept.")


NO_STORE = (
    "Missing option '--state'. This needs the gateway's store: on the gateway's machine, give its "
    "own --config or its --state folder, or else give --store."
)


def store_options(command: Callable[..., T]) -> Callable[..., T]:
    text = "A PostgreSQL database, in place of the folder."
    click.option("--store", metavar="URL", help=text)(command)
    return click.option("--state", type=FOLDER, help="The gateway's folder.")(command)


def place_options(command: Callable[..., T]) -> Callable[..., T]:
    """Add the options that find a gateway's store, and hand the command one `place`."""

    @store_options
    @wraps(command)
    def with_place(*args: Any, state: Path | None, store: str | None, **others: Any) -> T:
        if not (place := store or state):
            raise click.UsageError(NO_STORE)
        return command(*args, place=place, **others)

    return with_place


def _load_bundle(
    context: click.Context, option: click.Parameter, path: Path | None
) -> "Bundle | None":
    from ..core.bundle import Bundle

    context.meta[f"file of {option.name}"] = path  # a report names it
    return path and Bundle.load(path)


def bundle_option(help: str, name: str = "--bundle", *, required: bool = False) -> Callable[[T], T]:
    option: Any = click.option(name, type=FILE, required=required, callback=_load_bundle, help=help)
    return option


def parse_period(_context: click.Context, _option: click.Parameter, text: object) -> int | None:
    try:
        return None if text is None else parse_duration(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


# By the argument of Broker.parse that each one sets.
_CREDENTIALS = {
    "ca_file": "Trust this authority, and not the system's.",
    "cert_file": "A certificate to show to the broker.",
    "key_file": "That certificate's key.",
    "password_file": "The password of the user in the broker's URL.",
}


def broker_options(*, required: bool = True) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Add the options that reach a broker, and hand the command one `broker` in their place."""

    def decorate(command: Callable[..., T]) -> Callable[..., T]:
        @wraps(command)
        def with_broker(*args: Any, broker: tuple[str, ...], **others: Any) -> T:
            from ..core.broker import Broker

            files = {name: others.pop(name) for name in _CREDENTIALS}
            parsed = Broker.parse(",".join(broker), **files) if broker else None
            return command(*args, broker=parsed, **others)

        for name, text in reversed(_CREDENTIALS.items()):
            click.option(f"--{name.replace('_', '-')}", type=FILE, help=text)(with_broker)
        text = "mqtt://HOST:PORT, or mqtts:// for TLS. Repeat it for each member of a cluster."
        return click.option("--broker", required=required, multiple=True, metavar="URL", help=text)(
            with_broker
        )

    return decorate
