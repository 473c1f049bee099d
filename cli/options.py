"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from ..core.bundle import Bundle

T = TypeVar("T")

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

site_option = click.option("--site", default="default", metavar="NAME", help="The site's name.")
state_option = click.option("--state", type=FOLDER, required=True, help="Where its files are kept.")


def _load_bundle(
    _context: click.Context, _option: click.Parameter, path: Path | None
) -> "Bundle | None":
    from ..core.bundle import Bundle

    return path and Bundle.load(path)


def bundle_option(help: str, name: str = "--bundle", *, required: bool = False) -> Callable[[T], T]:
    option: Any = click.option(name, type=FILE, required=required, callback=_load_bundle, help=help)
    return option


def broker_options(*, required: bool = True) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Add the options that reach a broker, and hand the command one `broker` in their place."""

    def decorate(command: Callable[..., T]) -> Callable[..., T]:
        @click.option(
            "--broker",
            required=required,
            metavar="URL",
            help="mqtt://HOST:PORT, or mqtts:// for TLS.",
        )
        @click.option("--ca-file", type=FILE, help="Trust this authority, and not the system's.")
        @wraps(command)
        def with_broker(*args: Any, broker: str | None, ca_file: Path | None, **others: Any) -> T:
            from ..core.link import Broker

            return command(*args, broker=broker and Broker.parse(broker, ca_file), **others)

        return with_broker

    return decorate
