"""A bundle that is damaged, inconsistent, hostile or too new is refused, with its cause."""

import io
import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from oddmote.core import bundle as names
from oddmote.core.bundle import Bundle, array_bytes
from oddmote.core.errors import InputError
from oddmote.core.manifest import FORMAT
from oddmote.gateway.site import try_out
from oddmote.node import Detector
from traffic import mutated


def use(content):
    """As a gateway and a node do."""
    bundle = Bundle.from_bytes(content)
    try_out(bundle)
    Detector(bundle, bundle.manifest.nodes[0].name)
    return bundle


def changed(bundle, files=(), node=(), **manifest):
    first, *rest = bundle.manifest.nodes
    manifest = {"nodes": (replace(first, **dict(node)), *rest)} | manifest
    content = {name: one for name, one in (bundle._files | dict(files)).items() if one is not None}
    return Bundle(replace(bundle.manifest, **manifest), content).to_bytes()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format": FORMAT + 1}, f"has format {FORMAT + 1}.*upgrade oddmote"),
        ({"faults": ("spike",)}, "fault-gtn.onnx does not fit"),
        ({"frame": 2}, "encoder.onnx does not fit"),
        ({"node": {"code_size": 9}}, "does not fit"),
        ({"node": {"neighbours": (5,)}}, "neighbour that it lacks"),
        ({"node": {"name": "room-2"}}, "two nodes of one name"),
        ({"files": {names.AGNN: None}}, "lacks agnn.onnx"),
        ({"files": {names.AGNN: b"junk"}}, "cannot load the bundle's agnn.onnx"),
        ({"files": {names.SIGNALS: array_bytes(np.ones((2, 3)))}}, "signals.npy does not fit"),
        ({"files": {names.WARM_START: b"junk"}}, "do not fit each other"),
        ({"files": {names.RELATIONS: None}}, "lacks relations.msgpack"),
        ({"files": {names.SIGNALS: array_bytes(np.full((2, 15), np.nan))}}, "holds NaN"),
        ({"files": {names.SIGNALS: pickle.dumps(print)}}, "not a plain array"),
    ],
)
def test_a_misfit_is_refused(bundle, changes, words):
    with pytest.raises(InputError, match=words):
        use(changed(bundle, **changes))


@pytest.mark.parametrize("location", ["weights", "../work/weights", "{folder}/weights"])
def test_a_graph_cannot_read_files(bundle, tmp_path, monkeypatch, location):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    graph = onnx.load_from_string(bundle._files[names.PREDICTOR])
    weights = max(graph.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    (folder / "weights").write_bytes(weights.raw_data)
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=location.format(folder=folder))
    with pytest.raises(InputError, match="cannot load the bundle's predictor"):
        use(changed(bundle, {names.PREDICTOR: graph.SerializeToString()}))


def test_a_bundle_writes_nothing_whatever_its_names(bundle, tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    use(changed(bundle, {"../escaped": b"x", f"{tmp_path}/escaped": b"x"}))
    assert list(tmp_path.rglob("*")) == [folder]


def test_a_zip_bomb_is_refused_unread(bundle, monkeypatch):
    monkeypatch.setattr(names, "MAX_BYTES", 1 << 24)
    with pytest.raises(InputError, match="unpacks to more than"):
        use(changed(bundle, {"zeros": bytes(1 << 24)}))


def test_a_part_scores_as_the_whole_does_and_holds_nothing_of_other_nodes(bundle, plant):
    part = Bundle.from_bytes(bundle.part("room-3").to_bytes(), "room-3", expected=bundle.id)
    assert [spec.name for spec in part.manifest.nodes] == ["room-3"]
    values = plant[1].tracks["room-3"].values
    whole, own = (Detector(one, "room-3").run(values).score for one in (bundle, part))
    np.testing.assert_array_equal(own, whole)
    with pytest.raises(InputError, match="the bundle lacks"):
        try_out(part)


def test_mutations_are_refused_or_harmless(bundle):
    """Of the zip's own records, of the manifest, and of arrays whose checksums were made anew."""
    rng, refused = np.random.default_rng(0), 0
    part = bundle.part("room-1")
    content = part.to_bytes()

    def with_manifest(text):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, one in {names.MANIFEST: text, **part._files}.items():
                archive.writestr(name, one)
        return buffer.getvalue()

    def with_window(array):
        return Bundle(bundle.manifest, part._files | {names.window_file(0): array}).to_bytes()

    window = part._files[names.window_file(0)]
    for _ in range(300):
        for spoiled in (
            mutated(content[:60], rng) + content[60:],
            content[:-250] + mutated(content[-250:], rng),
            with_manifest(mutated(part._text, rng)),
            with_window(mutated(window[:90], rng) + window[90:]),
        ):
            try:
                Bundle.from_bytes(spoiled, "room-1")
            except InputError:
                refused += 1
    assert refused > 800


@pytest.mark.parametrize(
    "entry",
    [
        "from oddmote.node import Detector",
        "import oddmote.gateway.runtime.daemon",
        "from oddmote.training import AGNN; import oddmote.export, oddmote.sim.commands",
    ],
)
def test_telemetry_is_off_before_onnxruntime_loads(entry, bundle_path, tmp_path):
    script = f"""
import os, sys
seen = []
class Spy:
    def find_spec(self, name, *_):
        if name == "onnxruntime" and not seen:
            seen.append(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.meta_path.insert(0, Spy())
{entry}
from oddmote.node import Detector
Detector.load({str(bundle_path)!r}, node="room-1").step([20, 50, 1000])
print(*seen)
"""
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-P", "-c", script], env=env, capture_output=True)
    assert done.stdout == b"1\n", done.stderr
    assert not [path for path in tmp_path.rglob("*") if "onnx" in str(path).lower()]
