"""The commands that replay a recording."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import click

from .config import config_option
from .data_options import data_options
from .gateway import http_option
from .options import FOLDER, broker_options, bundle_option
from .rules import channel_kind_option, limit_option, switched_off_option
from .training import training_options

if TYPE_CHECKING:
    from ..core.bundle import Bundle
    from ..core.link import Broker
    from ..sim.report import Origin
    from ..training.data import Recording
    from ..training.settings import Settings

_out = click.option("--out", type=FOLDER, required=True, help="Where to write the results.")
_inject = click.option("--inject", is_flag=True, help="Replay again with faults of known truth.")
_keep_running = click.option(
    "--keep-running", is_flag=True, help="Serve the dashboard after the replay, until Ctrl-C."
)


def _speed(_context: click.Context, _option: click.Parameter, text: str) -> float:
    try:
        if (speed := math.inf if text == "max" else float(text)) > 0:
            return speed
    except ValueError:
        pass
    raise click.BadParameter(f"{text!r} is neither a positive number nor 'max'.")


def _a_number(
    _context: click.Context, _option: click.Parameter, value: float | None
) -> float | None:
    if value is not None and math.isnan(value):  # which passes every range
        raise click.BadParameter("nan is not a number.")
    return value


def _load(data: Callable[[], "Recording"]) -> "tuple[Recording, Origin]":
    """The recording, and where it is from. That keeps the command's warnings from now on."""
    from ..sim.report import Origin

    context = click.get_current_context()
    bundle, compared = (context.meta.get(f"file of {name}") for name in ("bundle", "compare"))
    origin = context.with_resource(Origin(context.params["data"], bundle, compared).listening())
    recording = data()  # which checks the zone's name
    origin.zone = ZoneInfo(context.params["timezone"] or "UTC")
    return recording, origin


@click.command()
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    show_default="10, or 120 with --keep-running",
    help="How long the replay takes.",
)
@click.option("--out", type=FOLDER, default="demo", help="Where to write the results.")
@http_option
@_keep_running
@config_option
def demo(seconds: float | None, out: Path, http: str | None, keep_running: bool) -> None:
    """Generate a plant, train on it, and find its faults over MQTT."""
    from ..sim.broker import require_broker
    from ..sim.demo import run_demo, story
    from ..sim.live import Watching
    from ..training.commands import make_bundle
    from ..training.settings import Settings

    watching, seconds = Watching.parse(http, keep_running), seconds or (120 if keep_running else 10)
    require_broker()
    healthy, later, faults = story(seed=0)
    bundle = make_bundle(healthy, Settings(), out / "model.bundle")
    run_demo(later, faults, bundle, out, seconds, seed=0, watching=watching)


@click.command()
@bundle_option("The model. Without one, show what a site with no model would have raised.")
@bundle_option("Another model, to set beside the first in the report.", "--compare")
@_out
@_inject
@click.option("--seed", type=click.IntRange(0), default=0, help="For the injected faults.")
@click.option(
    "--budget",
    type=click.FloatRange(0, 1e6, min_open=True),
    callback=_a_number,
    show_default="the bundle's, or 0.25",
    help="False incidents per node-week.",
)
@limit_option
@switched_off_option
@channel_kind_option
@data_options
@config_option
def backtest(
    data: Callable[[], "Recording"],
    bundle: "Bundle | None",
    compare: "Bundle | None",
    out: Path,
    inject: bool,
    seed: int,
    budget: float | None,
    limits: tuple[str, ...],
    switched_off: tuple[str, ...],
    channel_kind: tuple[str, ...],
) -> None:
    """Show what the nodes and the gateway would have made of a recording."""
    from ..core.channel_kinds import parse_kinds
    from ..gateway.rules import Rules
    from ..sim.commands import run_backtest
    from ..training.prepare.channels import with_stated_kinds

    zone = click.get_current_context().params["timezone"]  # the data's, which is the site's
    rules, kinds = Rules.parse(limits, switched_off, timezone=zone), parse_kinds(channel_kind)
    recording, origin = _load(data)
    recording = with_stated_kinds(recording.test_part(), kinds)
    run_backtest(recording, bundle, out, inject, seed, compare, budget, rules, origin)


@click.command()
@bundle_option("The model. Without one, train on the first part and replay the rest.")
@_out
@_inject
@click.option("--speed", default="max", callback=_speed, metavar="X|max", help="Times real time.")
@http_option
@_keep_running
@broker_options(required=False)
@training_options
@data_options
@config_option
def sim(
    data: Callable[[], "Recording"],
    bundle: "Bundle | None",
    out: Path,
    inject: bool,
    speed: float,
    http: str | None,
    keep_running: bool,
    broker: "Broker | None",
    settings: "Settings",
) -> None:
    """Replay a recording as a virtual network, over MQTT."""
    from ..sim.broker import require_broker
    from ..sim.commands import run_sim
    from ..sim.live import Watching, over_mqtt

    if broker is None:
        require_broker()
    watching = Watching.parse(http, keep_running)
    recording, origin = _load(data)
    if bundle is None:
        from ..training.commands import make_bundle

        recording = recording.with_test_part()
        origin.bundle = out / "model.bundle"
        bundle = make_bundle(recording.training_part(), settings, origin.bundle)
    network = over_mqtt(bundle, broker, speed, watching)
    run_sim(recording.test_part(), bundle, out, inject, settings.seed, network, origin)


COMMANDS = [demo, backtest, sim]
