import io
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import onnx
import pytest
import torch
from msgspec import msgpack

from harness import ROOT, oddmote
from oddmote.core.bundle import Bundle
from oddmote.core.errors import OddmoteError
from oddmote.core.runtime import Model
from oddmote.export import Exportable
from oddmote.export.graphs import Exporter

EXAMPLES = torch.arange(12.0).reshape(4, 3)


class Scale(Exportable):
    """`offset` is neither a size nor state, so a trace freezes it."""

    outputs = ("scaled",)

    def __init__(self, factor, offset=0.0):
        super().__init__()
        self.register_buffer("factor", torch.full((3,), factor))
        self.offset = offset

    def forward(self, x):
        return x * self.factor + self.offset


@pytest.fixture(scope="module")
def export():
    exporter = Exporter()
    exporter("first", Scale(2.0), EXAMPLES)
    return exporter


def test_modules_that_share_a_trace_keep_their_own_weights(export):
    (scaled,) = Model(export("second", Scale(3.0), EXAMPLES))(np.ones((7, 3), np.float32))
    np.testing.assert_array_equal(scaled, np.full((7, 3), 3))


@pytest.mark.parametrize("offset", [0.01, np.nan])
def test_a_graph_that_disagrees_with_torch_is_refused(export, offset):
    with pytest.raises(OddmoteError, match="disagree on the scaled of second"):
        export("second", Scale(2.0, offset), EXAMPLES)


def test_a_checkpoint_exports_to_the_same_bundle(bundle, bundle_path, tmp_path):
    printed = oddmote("export", f"{bundle_path}.ckpt", "--out", tmp_path / "again").stdout
    assert Bundle.load(tmp_path / "again").id == bundle.id
    assert bundle.id in printed


def test_a_bundle_holds_no_pickle_and_no_path_of_this_machine(bundle_path):
    readers = {
        ".json": lambda content: content.decode().startswith("{"),
        ".msgpack": msgpack.decode,
        ".npy": lambda content: np.load(io.BytesIO(content), allow_pickle=False).size,
        ".onnx": lambda content: onnx.load_from_string(content).graph.node,
    }
    with ZipFile(bundle_path) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            assert readers[Path(name).suffix](content)
            for path in (ROOT, sys.prefix, bundle_path.parent, "site-packages"):
                assert str(path).encode() not in content, name
