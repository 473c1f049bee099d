"""The readings in a gateway's store, with the units and ranges that their nodes declared."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...core.errors import InputError, suggestion
from ...core.reports import Records
from ...gateway.store import History, open_store
from ...gateway.store.database import FILE
from ...gateway.store.feedback import verdicts
from .excerpts import Excerpt
from .merge import merge
from .options import DataOptions
from .recording import Recording


def is_store(path: Path) -> bool:
    return (path / FILE).is_file()


def load_stored(state: Path, options: DataOptions) -> Recording:
    """It is safe beside a running gateway. `options.ignore` may name nodes as well as channels."""
    history = History.of(open_store(state), options.site)
    found = defaultdict[tuple[str, tuple[str, ...]], list[Records]](list)
    for node, batch in history.batches():
        if len(batch.reports.readings):
            found[node, batch.reports.channels].append(batch.reports.readings)
    names = dict.fromkeys(name for node, channels in found for name in (node, *channels))
    for name in set(options.ignore) - names.keys():
        raise InputError(f"There is no node or channel {name!r}. {suggestion(name, names)}")

    left_out, excerpts = {*options.ignore, *history.forgotten()}, list[tuple[str, Excerpt]]()
    for (node, channels), tables in found.items():
        if node not in left_out:
            readings = _joined(tables)
            facts = pd.DataFrame({"time": readings["time"]})
            values = pd.DataFrame(readings["values"], columns=list(channels))
            values = values.drop(columns=list(options.ignore), errors="ignore")
            excerpts.append((node, Excerpt(str(state), node, facts, values)))
    if not excerpts:
        raise InputError(f"{state} holds no readings. Has a node reported, with raw left on?")

    # Times repeat after a clock is set back, and the later one is the better.
    recording = merge(excerpts, replace(options, repeats=options.repeats or "last"))
    statuses = history.nodes()
    tracks = {
        node: replace(track, declared={one.name: one for one in statuses[node][1].channels})
        for node, track in recording.tracks.items()
        if node in statuses
    }
    return replace(recording, tracks=recording.tracks | tracks, verdicts=tuple(verdicts(history)))


def _joined(tables: list[Records]) -> Records:
    """Far faster than numpy's own way, which compares the fields of each table."""
    return np.frombuffer(b"".join(table.tobytes() for table in tables), tables[0].dtype)
