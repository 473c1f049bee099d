"""Nodes too wide to send their readings, where the gateway has only codes and scores to go on."""

from pathlib import Path

import numpy as np

from oddmote.sim.evaluation import match_faults
from oddmote.training.data import DataOptions, load
from oddmote.training.faults import inject, plan_faults
from oddmote.training.pipeline import train
from oddmote.training.settings import Settings

from .common import heading, incidents, row, variants


def run(data: Path, seeds: range) -> None:
    har = load(["uci:har"], DataOptions(data_dir=data / "uci"))
    replay = har.test_part()
    heading("UCI HAR", "Faults caught", "Incidents without faults")
    for name, bundle in variants(train(har.training_part(), Settings())).items():
        false, catches = incidents(replay, bundle), []
        for rng in map(np.random.default_rng, seeds):
            faults = plan_faults(replay, bundle.manifest, rng)
            catches += match_faults(faults, incidents(inject(replay, faults, rng), bundle), false)
        row(name, f"{sum(bool(one.incident) for one in catches)} of {len(catches)}", len(false))
