"""At least 200 overlapping faults over 100,000 reports, with real processes and Mosquitto.

PYTHONPATH=tests python benchmarks/reliability/storm.py [--bundle FILE]
"""

import json
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from chaos import Storm
from harness import Processes
from oddmote.core.times import DAY
from oddmote.training.data.plant import generate_plant


@click.command()
@click.option("--bundle", type=Path, help="The tests' bundle, to save training it.")
@click.option("--faults", default=200)
@click.option("--reports", default=115_000, help="Given to nodes, of which some are killed.")
@click.option("--seed", default=0)
def main(bundle: Path | None, faults: int, reports: int, seed: int) -> None:
    plant = generate_plant(nodes=5, days=9, seed=7)
    week, later = plant.split(plant.start + 7 * DAY)
    with TemporaryDirectory() as name, closing(Processes(folder := Path(name))) as processes:
        if bundle is None:
            from oddmote.training.commands import make_bundle
            from oddmote.training.settings import Settings

            make_bundle(week, Settings(), bundle := folder / "model.bundle")
        with closing(Storm(processes, folder, later, bundle, rate=120)) as storm:
            print(json.dumps(storm.run(seed, faults, reports), indent=2))


if __name__ == "__main__":
    main()
