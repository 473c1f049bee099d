"""Which nodes, channels, labels and marks come out of tables and folders."""

import csv

import numpy as np
import pytest

from oddmote.core.errors import InputError
from oddmote.core.times import iso
from oddmote.training.data import DataOptions, load


@pytest.fixture
def logs(tmp_path):
    """Write a file of the given minutes under each name, and list the paths."""

    def logs(files):
        for name, minutes in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            rows = "".join(f"2027-01-02 10:{minute:02},{minute}\n" for minute in minutes)
            (tmp_path / name).write_text("time,x\n" + rows)
        return [str(tmp_path / name) for name in files]

    return logs


def values(recording):
    return {node: track.values[:, 0].tolist() for node, track in recording.tracks.items()}


def test_a_folder_has_a_node_a_file(logs, tmp_path):
    logs({"b.csv": [0, 1], "007.csv": [2, 3], "empty.csv": [], ".b.csv": [0], "README.txt": [0]})
    assert list(values(load([str(tmp_path)])).items()) == [("007", [2, 3]), ("b", [0, 1])]
    assert values(load([str(tmp_path)], DataOptions(node="pump"))) == {"pump": [0, 1, 2, 3]}


def test_a_headerless_file_for_each_sensor_keeps_its_own_pace(tmp_path):
    (tmp_path / "Hall_Humidity.csv").write_text("1489017527\t47\n1489018127\t48.5\n")
    (tmp_path / "Outdoor.csv").write_text("2017-03-09 00:00:00,6.2\n2017-03-09 01:00:00,-1\n")
    recording = load([str(tmp_path)])
    assert values(recording) == {"Hall_Humidity": [47, 48.5], "Outdoor": [6.2, -1]}
    assert [iso(track.times) for track in recording.tracks.values()] == [
        ["2017-03-08T23:58:47Z", "2017-03-09T00:08:47Z"],
        ["2017-03-09T00:00:00Z", "2017-03-09T01:00:00Z"],
    ]


def test_consecutive_files_are_one_node(logs):
    assert values(load(logs({"late.csv": [2, 3], "early.csv": [0, 1]}))) == {"node": [0, 1, 2, 3]}


def test_overlapping_files_are_a_node_each(logs):
    assert values(load(logs({"a.csv": [0, 2], "b.csv": [1, 3]}))) == {"a": [0, 2], "b": [1, 3]}
    assert list(load(logs({"a/log.csv": [0, 2], "b/log.csv": [1]})).tracks) == ["a-log", "b-log"]


def test_a_named_column_may_be_in_a_later_file_only(logs, tmp_path):
    logs({"a.csv": [0, 1], "c.csv": [4, 5]})
    (tmp_path / "b.csv").write_text("time,x,id\n2027-01-02 10:02,2,7\n")
    recording = load([str(tmp_path)], DataOptions(ignore=("ID",)))
    assert values(recording) == {"a": [0, 1], "b": [2], "c": [4, 5]}
    assert recording.tracks["b"].channels == ("x",)


def test_a_misspelled_column_is_told_before_what_follows_from_it(logs, tmp_path):
    (tmp_path / "a.csv").write_text("time,note\n2027-01-02 10:00,1\n2027-01-02 10:01,moved\n")
    logs({"b.csv": [0, 1]})
    with pytest.raises(InputError, match="Did you mean 'note'"):
        load([str(tmp_path)], DataOptions(ignore=("notes",)))


def test_a_clash_names_its_own_file_and_line(logs, tmp_path):
    paths = logs({"a.csv": [2, 3], "b.csv": []})
    (tmp_path / "b.csv").write_text("time,x\n2027-01-02 10:00,0\n2027-01-02 10:03,9\n")
    with pytest.raises(InputError, match=r"b\.csv, line 3: node 'pump' has two values"):
        load(paths, DataOptions(node="pump"))


def test_a_node_has_only_the_channels_that_it_fills(read):
    recording = read("node,t,rh\na,1,\nb,2,50\na,3,\nb,NaN,51\nc,,\n", period=5)
    assert {node: track.channels for node, track in recording.tracks.items()} == {
        "a": ("t",),
        "b": ("t", "rh"),
    }
    assert recording.tracks["b"].times.tolist() == [0, 5]


def test_a_counted_row_of_nan_keeps_its_time(read):
    track = read("Air temperature\n1\nNaN\n3\n", period=5).tracks["node"]
    assert (track.channels, track.times.tolist()) == (("Air temperature",), [0, 5, 10])


def test_labels_and_truth(read):
    text = "node,x,state,bad,id\na,1,01,0,7\nb,1,01,0,7\na,2,01,1,7\nb,2,,,7\na,3,run,0,7\n"
    recording = read(text, period=10, label="state", truth="BAD", ignore=("id",))
    assert recording.labels.at(np.array([0, 10, 20])).tolist() == ["01", "01", "run"]
    assert recording.tracks["a"].channels == ("x",)
    assert recording.tracks["a"].truth.tolist() == [False, True, False]
    assert recording.tracks["b"].truth.tolist() == [False, False]


@pytest.mark.parametrize(("repeats", "kept"), [("first", 1), ("last", 2), ("mean", 1.5)])
def test_repeats(read, repeats, kept):
    assert values(read("time_s,x\n0,1\n1,5\n0,2\n", repeats=repeats)) == {"node": [kept, 5]}


def test_wide(read):
    recording = read("b_t,a_t,a_rh,wind\n1,2,3,4\n", period=1, wide="(?P<node>.)_(?P<channel>.+)")
    assert values(recording) == {"a": [2], "b": [1]}
    assert recording.tracks["a"].channels == ("t", "rh")
    assert values(read("time_s,1,2\n0,5,6\n1,7,8\n", wide="(?P<node>.)")) == {
        "1": [5, 7],
        "2": [6, 8],
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": None}, "no time column .* --period"),
        ({"label": "stat"}, "Did you mean 'state'"),
        ({"time_column": ("when",)}, "no column 'when'"),
        ({"label": "state"}, "line 3: --label .* --truth"),
        ({"truth": "state"}, "line 2: 'idle' .* cannot be --truth"),
        ({"truth": "x"}, "line 3: '-1' .* cannot be --truth"),
        ({"ignore": ("x",)}, "no column of numbers"),
        ({"wide": "(.)"}, "group called node"),
        ({"wide": "("}, "not a regular expression"),
        ({"wide": "(?P<node>z)"}, "matches none"),
        ({"timezone": "Paris"}, "Europe/Paris"),
        ({"encoding": "ansi-ish"}, "unknown encoding"),
    ],
)
def test_wrong_options(read, options, message):
    with pytest.raises(InputError, match=message):
        read("node,x,state\na,1,idle\nb,-1,run\n", **{"period": 1} | options)


def test_wrong_sources(tmp_path):
    for sources, message in [
        ([str(tmp_path / "gone.csv")], "does not exist"),
        ([str(tmp_path)], "holds no table"),
        (["uci:forrest"], "Did you mean 'uci:forest'"),
        (["uci:gas", "log.csv"], "cannot be joined"),
    ]:
        with pytest.raises(InputError, match=message):
            load(sources)


def test_air_quality(shared_data):
    path = shared_data / "wsn/airquality/AirQualityUCI.csv"
    track = load([str(path)], DataOptions(missing=("-200",))).tracks["node"]
    rows = [row[2:15] for row in csv.reader(path.read_text().splitlines(), delimiter=";") if row[0]]
    expected = np.array([[float(cell.replace(",", ".")) for cell in row] for row in rows[1:]])
    np.testing.assert_array_equal(track.values, np.where(expected == -200, np.nan, expected))
    assert iso(track.times[[0, -1]]) == ["2004-03-10T18:00:00Z", "2005-04-04T14:00:00Z"]


def test_appliances(shared_data):
    path = shared_data / "wsn/appliances/energydata_complete.csv.zip"
    recording = load([str(path)], DataOptions(wide=r"(?P<channel>T|RH)_?(?P<node>\d)"))
    assert list(recording.tracks) == list("123456789")
    track = recording.tracks["9"]
    assert (track.channels, track.values[0].tolist()) == (("T", "RH"), [17.03333333, 45.53])
    assert np.diff(track.times).tolist() == [600 * 10**6] * 19734


def test_skab(shared_data):
    folder = shared_data / "wsn/skab/data"
    paths = [folder / "anomaly-free/anomaly-free.csv", *folder.glob("valve2/*.csv")]
    rows = [
        r for path in paths for r in csv.DictReader(path.read_text().splitlines(), delimiter=";")
    ]
    track = load(list(map(str, paths)), DataOptions(truth="anomaly")).tracks["node"]
    assert track.values.shape == (len(rows), 8)
    assert track.truth.sum() == sum(float(row.get("anomaly", 0)) for row in rows)


def test_suthaharan(shared_data):
    options = DataOptions(period=5, node_column="Mote-ID", truth="Label", ignore=("Reading#",))
    tracks = load([str(shared_data / "wsn/suthaharan")], options).tracks
    assert {node: (*track.values.shape, track.truth.sum()) for node, track in tracks.items()} == {
        "1": (4417, 2, 117),
        "2": (4417, 2, 0),
        "3": (5039, 2, 0),
        "4": (5041, 2, 32),
    }
