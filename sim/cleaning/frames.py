"""The whole job on pandas data frames."""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import msgspec
import pandas as pd

from ...core.bundle import Bundle
from ...core.durations import parse_duration
from ...core.errors import InputError
from ...gateway.cleaning.series import Series
from ...training.data import DataOptions, Recording, load
from ...training.settings import Settings
from .command import shape_of
from .recordings import clean_recording, replayed
from .tables import long_frame

JOINT = " :: "  # between the two levels of a column's name
INCIDENT_COLUMNS = ["id", "opened", "closed", "nodes", "channels", "scope", "kind", "severity"]


class SensorNetwork:
    """Finds a site's incidents and cleans its readings, with the code of `train`, `backtest` and
    `clean`. Until it is fitted, it compares each channel with its own past.

    `options` say how to read the data frames, and have the names of the commands' data options:
    `wide=r"(?P<node>.+)_(?P<channel>.+)"`, `timezone="Europe/Paris"`, `ignore=["battery"]`.
    """

    def __init__(self, bundle: Bundle | None = None, **options: Any) -> None:
        for name in options.keys() & {"ignore", "time_column", "exclude", "missing"}:
            given = options[name]
            options[name] = tuple(map(str, given if pd.api.types.is_list_like(given) else [given]))
        if options.get("period") is not None:
            options["period"] = parse_duration(str(options["period"]))
        self.bundle, self._options = bundle, DataOptions(**options)

    @classmethod
    def load(cls, path: str | PathLike[str], **options: Any) -> Self:
        """From any bundle, whether `save` or `oddmote train` wrote it."""
        return cls(Bundle.load(path), **options)

    def fit(self, frame: pd.DataFrame, settings: Settings = Settings()) -> Self:  # noqa: B008
        """Train on readings that are mostly healthy."""
        from ...training.pipeline import train  # only this needs torch, which takes seconds

        self.bundle = train(self._recording(frame), settings).bundle()
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the bundle, which `oddmote deploy` can send to a site."""
        if self.bundle is None:
            raise InputError("there is no model to save yet: call fit first")
        self.bundle.save(Path(path))

    def incidents(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A row for each incident that a gateway would have raised, the oldest first."""
        found = replayed(self._recording(frame), self.bundle)
        rows = [msgspec.structs.asdict(one.incident) for one in found]
        times = dict.fromkeys(["opened", "closed"], "datetime64[us, UTC]")
        return pd.DataFrame(rows, columns=INCIDENT_COLUMNS).astype(times)

    def clean(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A row for each node, channel and time, with its flag and its estimate."""
        site = self._cleaned(self._recording(frame))
        return pd.concat([long_frame(series) for series in site], ignore_index=True)

    def cleaned_series(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The estimates alone, in the shape of `frame`."""
        with self._as_file(frame) as (path, options):
            recording, shape = load([str(path)], options), shape_of(path, options)
        table = shape.frame(self._cleaned(recording))
        timed = isinstance(frame.index, pd.DatetimeIndex)
        if timed or shape.time in frame.select_dtypes(["datetime", "datetimetz"]).columns:
            zone = pd.DatetimeIndex(frame.index if timed else frame[shape.time]).tz
            times = table[shape.time].dt.tz_convert(zone or options.timezone or "UTC")
            table[shape.time] = times if zone else times.dt.tz_localize(None)
        if timed or frame.columns.nlevels == 2:
            table = table.set_index(shape.time)
            table.index.name = frame.index.name
        if frame.columns.nlevels == 2:
            table.columns = frame.columns[[*map(_joined(frame).index, table.columns)]]
        return table

    def _cleaned(self, recording: Recording) -> list[Series]:
        manifest = self.bundle and self.bundle.manifest
        return clean_recording(recording, manifest, replayed(recording, self.bundle))

    def _recording(self, frame: pd.DataFrame) -> Recording:
        with self._as_file(frame) as (path, options):
            return load([str(path)], options)

    @contextmanager
    def _as_file(self, frame: object) -> Generator[tuple[Path, DataOptions]]:
        """By way of a file, a data frame is read exactly as the commands would read it."""
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"the readings must be a data frame, not a {type(frame).__name__}")
        options = self._options
        if frame.columns.nlevels == 2:
            options = replace(options, wide=f"(?P<node>.+?){JOINT}(?P<channel>.+)")
            frame = frame.set_axis(_joined(frame), axis="columns")
        if isinstance(frame.index, pd.DatetimeIndex):
            frame = frame.rename_axis(str(frame.index.name or "time"))
        mixed = [name for name, kind in frame.dtypes.items() if kind == "object"]
        with TemporaryDirectory() as folder:
            path = Path(folder, "frame.parquet")
            frame.astype(dict.fromkeys(mixed, "str")).rename(columns=str).to_parquet(path)
            try:
                yield path, options
            except InputError as error:
                raise InputError(str(error).replace(str(path), "the data frame")) from None


def _joined(frame: pd.DataFrame) -> list[str]:
    """One name for each column that has a node's and a channel's."""
    nodes, channels = (frame.columns.get_level_values(level) for level in (0, 1))
    return [f"{node}{JOINT}{channel}" for node, channel in zip(nodes, channels, strict=True)]
