"""The GTN's towers without each of their parts, on the sets that leave room to get worse."""

from oddmote.training import GTN

from .gtn import judge, splits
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
    rows = [
        {"method": method, "set": name, "seed": seed}
        | judge(GTN(MINIBATCHES, linear=False, random_state=seed, **settings), *split)
        for name in SETS
        for method, settings in ABLATIONS.items()
        for seed in run.seeds
        for split in splits(run, name, seed)
    ]
    show_by("Accuracy (%)", run.keep("gtn_parts", rows), "accuracy", "set", 1)
