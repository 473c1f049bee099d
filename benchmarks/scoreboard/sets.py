"""The real data sets, each cut into a part to train on and a part to replay."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from oddmote.core.times import DAY, HOUR, MINUTE
from oddmote.training.data import DataOptions, Recording, Track, load


@dataclass(frozen=True)
class Labelled:
    """`truth` marks the labelled readings of each track."""

    recorded: Recording  # the training part as it was recorded
    blanked: Recording  # the same without its labelled values
    replay: Recording


def logan(data: Path) -> Labelled:
    channels, tables = ["temp", "cond", "ph", "do"], {}
    for path in sorted((data / "real/logan").glob("*2019.csv.gz")):
        table = pd.read_csv(path, index_col="datetime", parse_dates=True, low_memory=False)
        table = table[~table.index.duplicated()].sort_index()[:"2019-09-25"]
        values = table[channels].replace(-9999, np.nan)
        labels = table[[f"{name}_qual" for name in channels]].notna().set_axis(channels, axis=1)
        labels["ph"] |= values["ph"] > 14
        tables[path.name.removesuffix("2019.csv.gz")] = values, labels
    return _split(tables, 15 * MINUTE, pd.Timestamp("2019-01-01") + pd.Timedelta(days=120))


def bogong(data: Path) -> Labelled:
    whole = pd.read_csv(data / "real/bogong/itex2_2010-2015.csv.gz", parse_dates=["time"])
    failures = pd.read_csv(data / "real/bogong/labels.csv", parse_dates=["first_day", "last_day"])
    ranges = {"air_temp": (-20, 50), "soil_temp": (-20, 80)}
    ranges |= dict.fromkeys(["moisture_3cm", "moisture_10cm"], (0, 1))
    tables = {}
    for node, table in whole.groupby("node"):
        values = table.drop_duplicates("time").set_index("time").sort_index()
        values = values.drop(columns=["node", "download"])
        labels = pd.DataFrame(False, values.index, values.columns)
        for name, (low, high) in ranges.items():
            labels[name] = (values[name] < low) | (values[name] > high)
        for _, first, last in failures[failures["node"] == node].itertuples(index=False):
            labels.loc[first : None if pd.isna(last) else last + pd.Timedelta(days=1)] = True
        tables[node] = values, labels
    return _split(tables, HOUR, pd.Timestamp("2011-10-01"))


def batadal(data: Path) -> Labelled:
    """A node for each tank, pump, valve and junction. An attack labels every node."""
    parts = [pd.read_csv(data / f"real/batadal/{n}.csv.gz") for n in ("normal-year", "labelled")]
    whole = pd.concat(parts)
    whole.index = pd.to_datetime(whole.pop("DATETIME"), format="%d/%m/%y %H")
    attacked, tables = whole.pop("ATT_FLAG") == 1, {}
    for node, columns in whole.columns.groupby(whole.columns.str[2:]).items():
        values = whole[columns].round(2).rename(columns=lambda name: name[0])
        tables[node] = values, pd.DataFrame(dict.fromkeys(values.columns, attacked))
    return _split(tables, HOUR, whole.index[len(parts[0])])


def oddwater(data: Path, river: str) -> Labelled:
    """Each river trains on its months without labels, and the others are replayed."""
    table = pd.read_csv(data / f"real/oddwater/{river}.csv.gz")
    table.index = pd.to_datetime(table.pop("Timestamp"), dayfirst=True)
    table = table[~table.index.duplicated()].sort_index()
    channels = ["Level", "Cond", "Tur"]
    labels = table[[f"label_{name}" for name in channels]].set_axis(channels, axis=1) == 1
    clean = {"sandy": ("2017-11-04", "2018-04-01"), "pioneer": ("2017-09-01", "2017-12-01")}[river]
    period = {"sandy": 90 * MINUTE, "pioneer": HOUR}[river]
    return _train_within({river: (table[channels], labels)}, period, *map(pd.Timestamp, clean))


def gecco(data: Path) -> Labelled:
    """The contest's own two files."""
    parts = [pd.read_csv(data / f"real/gecco/{name}.csv.gz") for name in ("train", "test")]
    table = pd.concat(parts)
    table.index = pd.to_datetime(table.pop("Time"), unit="s")
    event = table.pop("EVENT")
    tables = {"waterworks": (table, pd.DataFrame(dict.fromkeys(table.columns, event)))}
    return _split(tables, MINUTE, table.index[len(parts[0])])


def house(data: Path) -> tuple[Recording, Recording]:
    """UCI Appliances Energy as nine nodes of temperature and humidity. It has no labels."""
    options = DataOptions(wide=r"(?P<channel>T|RH)_?(?P<node>\d)")
    whole = load([str(data / "wsn/appliances/energydata_complete.csv.zip")], options)
    return whole.split(whole.start + 28 * DAY)


def smart_home(data: Path) -> tuple[Recording, Recording]:
    """Six rooms whose sensors each keep their own pace. It has no labels."""
    whole = load([str(data / "real/smarthome/measurements.zip")])
    return whole.split(whole.start + 28 * DAY)


def _recordings(tables: dict, period: int) -> tuple[Recording, Recording]:
    """From each node's values and labels: as recorded, and with the labelled values blanked."""
    recorded, blanked = {}, {}
    for node, (values, labels) in tables.items():
        times = values.index.as_unit("us").asi8
        truth = (labels & values.notna()).any(axis=1).to_numpy()
        recorded[node] = Track(tuple(values.columns), times, values.to_numpy(float).copy(), truth)
        blanked[node] = replace(recorded[node], values=values.mask(labels).to_numpy(float).copy())
    return Recording(recorded, period), Recording(blanked, period)


def _split(tables: dict, period: int, at: pd.Timestamp) -> Labelled:
    recorded, blanked = _recordings(tables, period)
    training, replay = recorded.split(at.value // 1000)
    return Labelled(training, blanked.split(at.value // 1000)[0], replay)


def _train_within(tables: dict, period: int, start: pd.Timestamp, stop: pd.Timestamp) -> Labelled:
    recorded, blanked = _recordings(tables, period)
    first, last = start.value // 1000, stop.value // 1000
    rest = {
        node: track.take((track.times < first) | (track.times >= last))
        for node, track in recorded.tracks.items()
    }
    training = recorded.between(first, last), blanked.between(first, last)
    return Labelled(*training, replace(recorded, tracks=rest))
