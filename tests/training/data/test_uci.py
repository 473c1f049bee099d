import gzip
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from threading import Thread
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pytest

from oddmote.core.errors import InputError, OddmoteError
from oddmote.training.data import DataOptions, load


def zipped(members):
    with ZipFile(packed := BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def segment(first):
    return (",".join(str(first + column) for column in range(45)) + "\n") * 2


def batch(gas):
    return f"{gas} " + " ".join(f"{n}:{n}.5" for n in range(1, 129)) + " \n"


HAR = {
    "features.txt": "1 tBodyAcc-max()\n2 fBodyGyro-bands()\n3 fBodyGyro-bands()\n",
    "activity_labels.txt": "1 WALKING\n2 SITTING\n",
    "train/X_train.txt": " 1.0e+000 2 3\n 4 5 6\n",
    "train/y_train.txt": "2\n2\n",
    "test/X_test.txt": " 7 8 9\n 1 2 3\n",
    "test/y_test.txt": "1\n2\n",
}
DSA = {"data/a01/p7/s01.txt": segment(200), "data/a19/p1/s01.txt": segment(100)}
FOREST = (",".join(map(str, range(54))) + ",5\n") * 10
ARCHIVES = {
    "/256/daily+and+sports+activities.zip": zipped(DSA),
    "/240/human+activity+recognition+using+smartphones.zip": zipped(
        {"UCI HAR Dataset.zip": zipped({f"UCI HAR Dataset/{k}": v for k, v in HAR.items()})}
    ),
    "/224/gas+sensor+array+drift+dataset.zip": zipped(
        {f"Dataset/batch{n}.dat": batch(gas) for n, gas in [(10, 3), (2, 1), (7, 2)]}
    ),
    "/31/covertype.zip": zipped({"covtype.data.gz": gzip.compress(FOREST.encode())}),
}


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    state = SimpleNamespace(requests=0, fault=None, cache=tmp_path / "cache")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            whole = ARCHIVES[self.path]
            spoiled = {"cut": whole[:99], "page": b"<html>", "bit": whole.replace(b"5", b"6", 9)}
            body = spoiled.get(state.fault, whole)
            self.send_response(503 if state.fault == "busy" else 200)
            self.send_header("Content-Length", str(len(whole if state.fault == "cut" else body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("ODDMOTE_UCI_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ODDMOTE_CACHE", str(state.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield state
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "node", "first", "labels", "training"),
    [
        ("dsa", "left_leg", list(range(136, 145)), ["basketball", "sitting"], 2),
        ("har", "gyro", [2, 3], ["sitting", "walking", "sitting"], 2),
        ("gas", "sensor02", [n + 0.5 for n in range(9, 17)], ["gas1", "gas2", "gas3"], 1),
        ("forest", "distances", [3, 4, 5, 9], ["aspen"], 7),
    ],
)
def test_downloads_once(publisher, name, node, first, labels, training):
    load([f"uci:{name}"])
    recording = load([f"uci:{name}"])
    assert publisher.requests == 1
    assert recording.tracks[node].values[0].tolist() == first
    assert recording.labels.names.tolist() == labels
    assert recording.test_from == training * recording.period


@pytest.mark.parametrize("fault", ["busy", "cut", "page", "bit"])
def test_a_failed_download_leaves_nothing(publisher, fault):
    publisher.fault = fault
    with pytest.raises(OddmoteError, match=r"Could not download .* --data-dir") as failure:
        load(["uci:gas"])
    assert failure.value.exit_status == 1
    assert not list(publisher.cache.iterdir())
    publisher.fault = None
    assert len(load(["uci:gas"]).tracks) == 16


def test_unpacked_beside_its_archive(tmp_path):
    options = DataOptions(data_dir=tmp_path)
    with pytest.raises(InputError, match="dsa does not exist"):
        load(["uci:dsa"], options)
    ZipFile(BytesIO(zipped(DSA))).extractall(tmp_path / "dsa")
    assert len(load(["uci:dsa"], options).tracks["torso"].times) == 4
    (tmp_path / "dsa/data.zip").write_bytes(zipped(DSA))
    assert len(load(["uci:dsa"], options).tracks["torso"].times) == 4
    (tmp_path / "dsa/data/a01/p7/s02.txt").write_text("1,2\n")
    with pytest.raises(InputError, match="does not hold uci:dsa as published"):
        load(["uci:dsa"], options)


@pytest.mark.parametrize(
    ("name", "nodes", "channels", "rows", "training", "period", "tally"),
    [
        ("dsa", 5, 45, 19 * 8 * 24 * 125, 19 * 6 * 24 * 125, 40_000, ("rowing", 57_000, 3000)),
        ("har", 5, 561, 7352 + 2947, 7352, 1_280_000, ("laying", 7352, 1407)),
        ("gas", 16, 128, 6697, 6697 - 294 - 470, 60_000_000, ("gas4", 445, 30)),
        ("forest", 5, 54, 20_000, 14_000, 60_000_000, ("lodgepole_pine", 20_000, 6022)),
    ],
)
def test_real_data(shared_data, name, nodes, channels, rows, training, period, tally):
    recording = load([f"uci:{name}"], DataOptions(data_dir=shared_data / "uci"))
    tracks = recording.tracks.values()
    assert len(tracks) == nodes
    assert sum(len(set(track.channels)) for track in tracks) == channels
    assert recording.test_from == training * period
    for track in tracks:
        np.testing.assert_array_equal(track.times, np.arange(rows) * period)
    label, first, count = tally  # how many of the first rows have a label
    assert (recording.labels.at(np.arange(first) * period) == label).sum() == count
