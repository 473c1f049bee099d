"""The command that flags a recording's values, and estimates the bad and the missing ones."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .config import config_option
from .data_options import data_options
from .options import NEW_FILE, bundle_option
from .rules import channel_kind_option

if TYPE_CHECKING:
    from ..core.bundle import Bundle
    from ..training.data import Recording


@click.command()
@bundle_option("The model. Without one, a store's own incidents count, or each channel's own past.")
@click.option("--out", type=NEW_FILE, required=True, help="The .csv or .parquet file to write.")
@click.option("--series", type=NEW_FILE, help="Also write the cleaned series, shaped like DATA.")
@click.option("--report", type=NEW_FILE, help="Also write a page of each channel before and after.")
@channel_kind_option
@data_options
@config_option
def clean(
    data: Callable[[], "Recording"],
    bundle: "Bundle | None",
    out: Path,
    series: Path | None,
    report: Path | None,
    channel_kind: tuple[str, ...],
) -> None:
    """Flag every value, and estimate those that are wrong or missing.

    DATA is a gateway's state folder, a table, or a folder with a table for each node.
    """
    from ..core.channel_kinds import parse_kinds
    from ..sim.cleaning.command import check_outputs, run_clean
    from ..training.data import DataOptions
    from ..training.prepare.channels import with_stated_kinds

    given, kinds = click.get_current_context().params, parse_kinds(channel_kind)
    options = DataOptions(**{field.name: given[field.name] for field in fields(DataOptions)})
    check_outputs(given["data"], [out, series] if series else [out], report)
    recording = with_stated_kinds(data(), kinds)
    run_clean(Path(given["data"][0]), options, recording, bundle, out, series, report)


COMMANDS = [clean]
