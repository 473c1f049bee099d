"""The node page's download: a node's readings with their flags and estimates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from sqlalchemy import func
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from ...core.arrays import Floats, Ints
from ...core.errors import InputError
from ...core.manifest import Channel
from ...core.reports import Records
from ...core.times import DAY, EARLIEST, LATEST
from ..cleaning.cleaner import clean, mark_learning, series_of
from ..cleaning.estimates import MARGIN
from ..cleaning.series import Series
from ..cleaning.spreadsheet import csv_text
from ..display.overview import manifest_of, survey_node
from ..store import History, schema
from ..store.feedback import verdicts
from ..store.journal import wall_clock
from .replies import query, site_of
from .time_range import TimeRange

NEIGHBOURS = 6  # nodes whose readings inform the estimates
MOST_VALUES = 500_000  # of one node, which keeps a request to about 200 MB on a gateway


class _Wanted(Struct):
    node: str


class _Readings(NamedTuple):
    channels: list[str]
    times: Ints
    values: Floats  # (times, channels)


def cleaned_csv(request: Request) -> Response:
    history = site_of(request)
    node = survey_node(history, wall_clock(), query(request, _Wanted).node)[1].node
    start, stop = query(request, TimeRange).of(history, node, history.zone())
    manifest = manifest_of(history)
    specs = manifest.nodes if manifest else ()
    known = {spec.name: spec.channels for spec in specs}
    related = [specs[i].name for spec in specs if spec.name == node for i in spec.neighbours]
    others = (name for name in dict.fromkeys([*related, *history.nodes()]) if name != node)
    # The estimates learn from the readings around the range, as far as there are any.
    margin = MARGIN * manifest.period if manifest else DAY
    span = max(start - margin, EARLIEST), min(stop + margin, LATEST)
    found = {name: _readings(history, name, *span) for name in [node, *islice(others, NEIGHBOURS)]}
    if not found[node]:
        raise InputError(f"the store has no readings of {node!r} around that time")
    heard = np.concatenate([own.times[[0, -1]] for own in found.values() if own])
    span = int(heard.min()), int(heard.max()) + 1
    site = [
        series
        for name, own in found.items()
        if own
        for series in _series(history, name, own, known.get(name, ()), span)
    ]
    clean(site, verdicts(history), only=node)
    return StreamingResponse(
        csv_text((series for series in site if series.node == node), start, stop),
        media_type="text/csv",
        headers={"content-disposition": 'attachment; filename="cleaned.csv"'},
    )


def _readings(history: History, node: str, start: int, stop: int) -> _Readings | None:
    tables, count = defaultdict[tuple[str, ...], list[Records]](list), 0
    for _, batch in history.batches(start, stop, node):
        if len(readings := batch.reports.readings):
            tables[batch.reports.channels].append(readings)
            if (count := count + readings["values"].size) > MOST_VALUES:
                raise InputError("that range is too long: shorten it, or run `oddmote clean`")
    if not tables:
        return None
    joined = {
        names: np.frombuffer(b"".join(one.tobytes() for one in own), own[0].dtype)
        for names, own in tables.items()
    }
    channels = list(dict.fromkeys(name for names in joined for name in names))
    times = np.unique(np.concatenate([one["time"] for one in joined.values()], dtype=np.int64))
    values = np.full((len(times), len(channels)), np.nan)
    for names, one in joined.items():
        columns = [channels.index(name) for name in names]
        values[times.searchsorted(one["time"])[:, None], columns] = one["values"]
    return _Readings(channels, times, values)


def _series(
    history: History, node: str, own: _Readings, modelled: Sequence[Channel], span: tuple[int, int]
) -> Iterator[Series]:
    declared = [one for _, status in history.nodes([node]).values() for one in status.channels]
    described = {one.name: one for one in (*declared, *modelled)}
    channels = [described.get(name, Channel(name)) for name in own.channels]
    period = int(np.median(np.diff(own.times))) if len(own.times) > 1 else span[1] - span[0]
    stored = history.select(schema.batches, schema.batches.c.node == node)
    ((first,),) = history.rows(stored.with_only_columns(func.min(schema.batches.c.first_time)))
    for series in series_of(node, channels, period, own.times, own.values, span):
        if series.channel not in modelled:
            mark_learning(series, first)
        yield series
