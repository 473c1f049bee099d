"""python -m benchmarks.incidents DATA [NAME...]: the last tables of docs/scoreboard.md."""

import logging
from importlib import import_module
from pathlib import Path

import click

SEEDS = {"motes": 2, "plants": 3}


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(SEEDS)))
@click.option("--seeds", type=int, help="How many, in place of each benchmark's own number.")
@click.option("--first-seed", default=0)
def main(data: Path, names: tuple[str, ...], seeds: int | None, first_seed: int) -> None:
    logging.disable(logging.WARNING)
    for name in names or SEEDS:
        chosen = range(first_seed, first_seed + (seeds or SEEDS[name]))
        import_module(f"{__package__}.{name}").run(data, chosen)


main()
