"""Plots and packing in a SQLite store that holds a month of 1,000 nodes at 1 Hz, in CPU time.

    PYTHONPATH=tests python benchmarks/speed/gateway_store.py

Every node has its rollups. To spare 100 GB, only the plotted one has full-rate scores.
"""

import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from oddmote.core.times import DAY, HOUR, spoken
from oddmote.gateway.results import Results
from oddmote.gateway.site import SiteState
from oddmote.gateway.store import History, Journal, open_store, schema
from oddmote.gateway.store.blocks import add_blocks, score_block
from oddmote.gateway.store.upkeep import Upkeep
from oddmote.gateway.thinning import thin
from traffic import START, noise, seconds

NODES, HOURS = 1000, 720


def fill(journal: Journal) -> None:
    rng = np.random.default_rng(0)
    with journal.transaction() as db:
        for hour in range(HOURS - 1):
            scores = noise("n0", seconds(3600 * hour, 3600 * (hour + 1)), rng)
            rollup = score_block(thin(scores, schema.ROLLUP_WIDTH))
            every = [rollup | {"node": f"n{i}"} for i in range(NODES)]
            add_blocks(db, schema.rollups, "home", journal.clock() // DAY * DAY, every)
            add_blocks(
                db, schema.archive, "home", journal.clock() // DAY * DAY, [score_block(scores)]
            )
    for first in range(3600 * (HOURS - 1), 3600 * HOURS, 5):
        journal.save(Results([noise("n0", seconds(first, first + 5), rng)]), None)
    journal.save(Results(), SiteState())


def main() -> None:
    with TemporaryDirectory() as folder:
        store, end = open_store(Path(folder), create=True), START + HOURS * HOUR
        with closing(Journal(store, "home")) as journal:
            fill(journal)
            for span in (HOUR, DAY, 3 * DAY, 30 * DAY):
                began = time.process_time()
                (trend,) = History(store, "home").trend("n0", end - span, end)
                took = 1000 * (time.process_time() - began)
                print(f"a plot of {spoken(span)}: {len(trend.rows)} points in {took:.0f} ms")
            began = time.process_time()
            assert Upkeep(journal).step(journal.clock() + 2 * HOUR)
            print(f"packing a node's hour: {1000 * (time.process_time() - began):.0f} ms")


if __name__ == "__main__":
    main()
