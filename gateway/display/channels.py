"""A node's channels as people see them: the last value of each, and how well it is watched."""

from dataclasses import dataclass
from datetime import datetime

from ...core.bands import parse_band
from ...core.times import to_datetime
from ..ingest.signals import code_names
from ..store import History
from ..store.cover import DatedCover
from ..store.latest import last_values
from .overview import NodeView, manifest_of


@dataclass(frozen=True)
class ChannelView:
    name: str
    unit: str
    value: float | None
    time: datetime | None
    cover: DatedCover | None  # None where it is watched fully


def channels_of(history: History, nodes: list[NodeView]) -> dict[str, list[ChannelView]]:
    """By node. The values of a code are left out, as they mean nothing to a person."""
    manifest, heard = manifest_of(history), history.nodes([node.node for node in nodes])
    specs = {spec.name: spec for spec in manifest.nodes} if manifest else {}
    found: dict[str, list[ChannelView]] = {}
    for node in nodes:
        spec, values = specs.get(node.node), last_values(history, node.node)
        declared = heard[node.node][1].channels if node.node in heard else ()
        units = {one.name: one.unit for one in (*declared, *(spec.channels if spec else ()))}
        codes = code_names(spec) if spec else ()
        cover = {one.channel: one for one in node.cover}
        found[node.node] = [
            ChannelView(
                name,
                units.get(name, ""),
                last[1] if (last := values.get(name)) else None,
                last and to_datetime(last[0]),
                cover.get(name, cover.get("")),
            )
            for name in dict.fromkeys([*values, *units, *filter(None, cover)])
            if name not in codes and (name in values or not parse_band(name))
        ]
    return found
