"""Compares each model with its paper and its peers: `python -m benchmarks.models --help`."""

import argparse
import logging
import warnings
from importlib import import_module
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from .measures import Run

# Each is a module with a `compare(run)`, and its default number of seeds.
COMPARISONS = {"dbn": 3, "skab": 2, "odds": 3, "tep": 2, "gtn": 3, "gtn_parts": 1, "dsa": 2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comparison", choices=COMPARISONS)
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--out", type=Path, default=Path("build/benchmarks"), help="CSV and plots")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--check", action="store_true", help="use the data to choose settings on")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    seeds = range(options.seeds or COMPARISONS[options.comparison])

    compare = import_module(f"{__package__}.{options.comparison}").compare
    warnings.simplefilter("ignore")  # the peers are talkative
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    # The first optimiser imports much of torch, which no method should be timed for.
    torch.optim.Adam([torch.zeros(1)])
    with threadpool_limits(1):
        compare(Run(options.data, options.out, seeds, options.check))


main()
