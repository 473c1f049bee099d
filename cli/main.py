"""`oddmote`: its commands, and how their errors reach the user."""

import logging
import os
import sys
from contextlib import suppress
from io import TextIOWrapper
from typing import Any, NoReturn, cast

import click

from ..core.errors import OddmoteError
from . import bridge, clean, gateway, node, operating, ops, replays, store, training

# The extra that brings each module which the base install lacks.
EXTRAS = {
    "gateway": (
        "alembic",
        "sqlalchemy",
        "starlette",
        "uvicorn",
        "jinja2",
        "plotly",
        "apprise",
        "cryptography",
        "prometheus_client",
    ),
    "train": (
        "torch",
        "onnx",
        "onnxscript",
        "pandas",
        "pooch",
        "pyarrow",
        "python_calamine",
        "rich",
        "scipy",
        "sklearn",
    ),
    "sim": ("amqtt",),
    "modbus": ("pymodbus",),
    "postgres": ("psycopg",),
}
_NEEDS = {
    **dict.fromkeys(("train", "export", "clean"), "train"),
    **dict.fromkeys(("demo", "sim", "backtest"), "sim"),
}


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OddmoteError as error:
            _fail(str(error), error.exit_status)
        except ModuleNotFoundError as error:
            module = (error.name or "").partition(".")[0]
            extra = next((extra for extra, modules in EXTRAS.items() if module in modules), None)
            if extra is None:
                raise
            extra = _NEEDS.get(ctx.invoked_subcommand or "", extra)
            advice = f"in oddmote's folder, run: pip install '.[{extra}]'"
            _fail(f"this needs the extra oddmote[{extra}], as {module} is missing; {advice}", 1)
        except BrokenPipeError:  # as under `| head`, which click knows how to end quietly
            raise
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"Error: {message}", err=True)
    sys.exit(status)


class _Log(logging.Handler):
    """Looks up standard error for each line, since a progress bar may have taken it over."""

    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.capitalize()}: " if record.levelno > logging.INFO else ""
        with suppress(OSError):  # a full disk must not stop a daemon by way of its log
            print(level + self.format(record), file=sys.stderr, flush=True)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="oddmote")
def main() -> None:
    """Find the sensor that went wrong in a network of Raspberry Pis.

    Start with `oddmote demo`.
    """
    # The arrays are small, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A name that the terminal's encoding lacks is no reason to lose a result.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    logger = logging.getLogger("oddmote")
    logger.handlers = [_Log()]
    logger.setLevel(logging.INFO)


for module in (replays, training, clean, node, bridge, ops, gateway, operating, store):
    for command in module.COMMANDS:
        main.add_command(command)
