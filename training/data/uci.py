"""Four data sets of the UCI Machine Learning Repository, each arranged as a site of nodes.

None has a clock, so the rows get evenly spaced times from 1970-01-01.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...core.arrays import Floats
from ...core.errors import InputError, suggestion
from ...core.times import MINUTE, SECOND
from .download import download
from .files import File, files_in
from .recording import Labels, Recording, Track

DSA_NODES = ("torso", "right_arm", "left_arm", "right_leg", "left_leg")
# The magnetometers give the field as a multiple of the Earth's.
DSA_SENSORS = {"acc": "m/s²", "gyro": "rad/s", "mag": "a.u."}
DSA_ACTIVITIES = (
    *("sitting", "standing", "lying_on_back", "lying_on_right_side"),
    *("ascending_stairs", "descending_stairs", "standing_in_elevator", "moving_in_elevator"),
    *("walking", "treadmill_flat", "treadmill_inclined", "running", "stepper", "cross_trainer"),
    *("cycling_horizontal", "cycling_vertical", "rowing", "jumping", "basketball"),
)
# A feature belongs to the first node whose signal its name holds.
HAR_SIGNALS = {
    "gyro_jerk": "gyrojerk",
    "gyro": "gyro",
    "acc_jerk": "accjerk",
    "acc": "bodyacc",
    "gravity": "gravity",
}
# The steady change of resistance, then transients at three rates of smoothing.
GAS_FEATURES = (
    *("dr", "dr_normalised"),
    *(f"{phase}_{alpha}" for phase in ("rise", "decay") for alpha in (0.001, 0.01, 0.1)),
)
FOREST_GROUPS = {
    "terrain": ("elevation", "aspect", "slope"),
    "distances": ("water_horizontal", "water_vertical", "road", "fire"),
    "hillshade": ("shade_9am", "shade_noon", "shade_3pm"),
    "wilderness": tuple(f"area_{n}" for n in range(1, 5)),
    "soil": tuple(f"soil_{n}" for n in range(1, 41)),
}
FOREST_COVERS = (
    *("spruce_fir", "lodgepole_pine", "ponderosa_pine", "cottonwood_willow"),
    *("aspen", "douglas_fir", "krummholz"),
)


def _dsa(files: list[File]) -> Recording:
    found = _matching(files, r"a(\d\d)/p(\d)/s(\d\d)\.txt")
    order = sorted(found, key=lambda key: (key[1], key[0], key[2]))
    segments = [np.loadtxt(BytesIO(found[key].read()), delimiter=",", ndmin=2) for key in order]
    activity, subject, _ = np.repeat(order, [len(rows) for rows in segments], axis=0).T
    units = {f"{sensor}_{axis}": unit for sensor, unit in DSA_SENSORS.items() for axis in "xyz"}
    return _site(
        np.vstack(segments),
        [(node, channel) for node in DSA_NODES for channel in units],
        np.take(DSA_ACTIVITIES, activity - 1),
        period=SECOND // 25,
        training=int((subject < 7).sum()),
        frame=5,
        units=units,
    )


def _har(files: list[File]) -> Recording:
    def names(stem: str) -> list[str]:
        return _named(files, f"{stem}.txt").read().decode().split()[1::2]

    def numbers(stem: str) -> Floats:
        return np.loadtxt(BytesIO(_named(files, f"{stem}.txt").read()))

    seen = Counter[str]()
    columns: list[tuple[str, str]] = []
    for feature in names("features"):
        seen[feature] += 1
        node = next(node for node, signal in HAR_SIGNALS.items() if signal in feature.lower())
        columns.append((node, feature if seen[feature] == 1 else f"{feature}.{seen[feature]}"))
    train, test = numbers("X_train"), numbers("X_test")
    activity = np.concatenate([numbers("y_train"), numbers("y_test")]).astype(int)
    labels = np.take([name.lower() for name in names("activity_labels")], activity - 1)
    return _site(np.vstack([train, test]), columns, labels, period=1_280_000, training=len(train))


def _gas(files: list[File]) -> Recording:
    batches = {
        batch: np.loadtxt(re.sub(r"\d+:", "", file.read().decode()).splitlines(), ndmin=2)
        for (batch,), file in sorted(_matching(files, r"batch(\d+)\.dat").items())
    }
    rows = np.vstack(list(batches.values()))
    return _site(
        rows[:, 1:],
        [(f"sensor{n:02}", feature) for n in range(1, 17) for feature in GAS_FEATURES],
        [f"gas{gas:.0f}" for gas in rows[:, 0]],
        period=MINUTE,
        training=sum(len(part) for batch, part in batches.items() if batch <= 6),
    )


def _forest(files: list[File]) -> Recording:
    rows = pd.read_csv(BytesIO(_named(files, "covtype.data").read()), header=None).to_numpy(float)
    # The distance to fire is filed after the hillshades, apart from the other distances.
    values = rows[:, [*range(6), 9, 6, 7, 8, *range(10, 54)]]
    columns = [(node, channel) for node, group in FOREST_GROUPS.items() for channel in group]
    labels = np.take(FOREST_COVERS, rows[:, 54].astype(int) - 1)
    return _site(values, columns, labels, period=MINUTE, training=len(rows) * 7 // 10)


class DataSet(NamedTuple):
    folder: str  # under --data-dir
    archive: str  # under the repository's base URL
    read: Callable[[list[File]], Recording]


DATA_SETS = {
    "uci:dsa": DataSet("dsa", "256/daily+and+sports+activities.zip", _dsa),
    "uci:har": DataSet("har", "240/human+activity+recognition+using+smartphones.zip", _har),
    "uci:gas": DataSet("gas", "224/gas+sensor+array+drift+dataset.zip", _gas),
    "uci:forest": DataSet("covtype", "31/covertype.zip", _forest),
}


def load_data_set(name: str, data_dir: Path | None) -> Recording:
    if name not in DATA_SETS:
        raise InputError(f"There is no data set {name!r}. {suggestion(name, DATA_SETS)}")
    folder, archive, read = DATA_SETS[name]
    path = download(archive) if data_dir is None else Path(data_dir, folder)
    if not path.exists():
        raise InputError(f"{path} does not exist. Put {Path(archive).name} there for {name}.")
    try:
        return read(list(files_in(path, "**/*")))
    except (ValueError, IndexError) as error:
        raise InputError(f"{path} does not hold {name} as published: {error}") from error


def _matching(files: list[File], ending: str) -> dict[tuple[int, ...], File]:
    """The files whose path ends with a pattern, by the numbers that it captures."""
    pattern = re.compile(rf"/{ending}(?:\.gz)?$")
    matches = ((pattern.search(file.path.as_posix()), file) for file in files)
    found = {tuple(map(int, match.groups())): file for match, file in matches if match}
    if not found:
        raise InputError(f"no file matches {ending}")
    return found


def _named(files: list[File], name: str) -> File:
    return _matching(files, name)[()]


def _site(
    values: Floats,
    columns: Sequence[tuple[str, str]],  # each column's node and channel
    labels: ArrayLike,
    *,
    period: int,
    training: int,  # rows before the test part
    frame: int = 1,
    units: dict[str, str] | None = None,
) -> Recording:
    states = np.asarray(labels, np.str_)
    if values.shape != (len(states), len(columns)):
        raise InputError(f"its shape is {values.shape}, not {len(states), len(columns)}")
    times = np.arange(len(values), dtype=np.int64) * period
    nodes, channels = np.array(columns).T
    tracks = {
        node: Track(
            tuple(channels[nodes == node].tolist()),
            times,
            values.compress(nodes == node, axis=1),
            units=units or {},
        )
        for node in sorted({node for node, _ in columns})
    }
    changes = np.append(True, states[1:] != states[:-1])
    test_from = training * period if 0 < training < len(values) else None
    known = Labels(times[changes], states[changes])
    return Recording(tracks, period, known, frame=frame, test_from=test_from)
