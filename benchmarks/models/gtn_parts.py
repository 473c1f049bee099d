"""The GTN without each of its parts, on the sets that leave it room to get worse."""

from oddmote.training import GTN

from . import datasets
from .gtn import CHECK_SETS, judge
from .measures import Run, show_by

SETS = ("ECG", "Libras", "RacketSports")
MINIBATCHES = 300  # half of the default, since every line trains anew
ABLATIONS = {
    "Whole": {},
    "Step tower alone": {"gate": "steps"},
    "Channel tower alone": {"gate": "channels"},
    "No mask": {"causal": False},
    "No gate": {"gate": "even"},
}


def compare(run: Run) -> None:
    splits = {name: datasets.series(run.data, name) for name in (CHECK_SETS if run.check else SETS)}
    rows = [
        {"method": method, "set": name, "seed": seed}
        | judge(GTN(MINIBATCHES, random_state=seed, **settings), *split)
        for name, split in splits.items()
        for method, settings in ABLATIONS.items()
        for seed in run.seeds
    ]
    show_by("Accuracy (%)", run.keep("gtn_parts", rows), "accuracy", "set", 1)
