"""Generated plants of 30 rooms: two weeks of training, and four of replay."""

from pathlib import Path

from oddmote.core.times import DAY, MINUTE
from oddmote.training.data.plant import generate_plant
from oddmote.training.pipeline import train
from oddmote.training.settings import Settings

from ..scoreboard.injected import KINDS, every_other_day
from .common import heading, incidents, row
from .generator import Injected, heater_failures

NODES, WEEKS = 30, 4


def run(_data: Path, seeds: range) -> None:
    heading(
        "Seed",
        "False per node-week",
        "Sensor faults: `sensor`",
        "Heater failures: `event`",
        "Incidents an event",
    )
    for seed in seeds:
        plant = generate_plant(NODES, 14 + 7 * WEEKS, seed, period=2 * MINUTE)
        training, replay = plant.split(plant.start + 14 * DAY)
        bundle = train(training, Settings(seed=seed)).bundle()
        false = incidents(replay, bundle)
        spoiled, faults = every_other_day(training, replay, seed, KINDS[:5])
        faults = [Injected(one.kind, (one.node,), one.start, one.stop) for one in faults]
        spoiled, events = heater_failures(spoiled, seed)
        found = incidents(spoiled, bundle)

        def right(injected, scope, found=found, false=false):
            firsts = [one.first_incident(found, false) for one in injected]
            return f"{sum(bool(one) and one.scope == scope for one in firsts)} of {len(firsts)}"

        raised = sum(event.covers(one) for event in events for one in found) / len(events)
        rate = len(false) / NODES / WEEKS
        row(seed, f"{rate:.2f}", right(faults, "sensor"), right(events, "event"), f"{raised:.1f}")
