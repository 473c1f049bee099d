"""What Home Assistant's history panel downloads: a row for each change of each entity."""

import logging
from collections import defaultdict
from dataclasses import replace

from ....node.bridge.entities import NO_VALUE, STATES, node_and_channel
from ....node.bridge.housekeeping import is_housekeeping
from ..table import Hints, Table

log = logging.getLogger(__name__)

_COLUMNS = ("entity_id", "state", "last_changed")


def read(table: Table) -> Table | None:
    cells = table.cells
    if not set(_COLUMNS) <= set(cells.columns):
        return None
    entities, states = cells["entity_id"], cells["state"]
    nodes, channels, siblings = dict[str, str](), dict[str, str](), defaultdict[str, set[str]](set)
    for entity in entities.dropna().unique():
        nodes[entity], channels[entity] = node, channel = node_and_channel(entity)
        siblings[node].add(channel)
    unwanted = [one for one in nodes if is_housekeeping(channels[one], siblings[nodes[one]])]
    if unwanted:
        log.info("%s: left out the housekeeping in %s", table.source, ", ".join(unwanted))
    hints = Hints(
        time="last_changed",
        used=("entity_id",),
        dropped=tuple(name for name in cells.columns if name not in _COLUMNS),
        missing=NO_VALUE,
        timing="changes",
    )
    cells = cells.assign(
        node=entities.map(nodes),
        channel=entities.map(channels),
        state=states.replace(STATES) if states.dtype == "str" else states,
    )
    return replace(table, cells=cells[~entities.isin(unwanted)], hints=hints)
