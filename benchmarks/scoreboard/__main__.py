"""python -m benchmarks.scoreboard DATA [PART...]: the tables of docs/scoreboard.md."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from . import ablations, budgets, house, labelled
from .bench import Bench

PARTS = {"labelled": labelled, "house": house, "budgets": budgets, "ablations": ablations}


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--keep", type=Path, help="A folder that keeps the trained bundles between runs.")
def main(data: Path, parts: tuple[str, ...], keep: Path | None) -> None:
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as scratch:
        bench = Bench(data, keep or Path(scratch))
        for part in parts or PARTS:
            PARTS[part].run(bench)


main()
