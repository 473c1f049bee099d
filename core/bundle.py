"""A bundle: one zip file with a manifest, ONNX graphs and plain arrays.

It is read in memory and never unpacked, and nothing in it is a pickle.
"""

import io
import zipfile
import zlib
from collections.abc import Mapping
from hashlib import sha256
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from typing import Self

import msgspec
import numpy as np
from msgspec.structs import replace

from .arrays import Floats
from .errors import InputError
from .files import write_atomically
from .manifest import FORMAT, PART_FORMAT, Manifest
from .runtime import Model

MANIFEST = "manifest.json"
PREDICTOR = "predictor.onnx"
AGNN = "agnn.onnx"
FAULT_GTN = "fault-gtn.onnx"
STATE_GTN = "state-gtn.onnx"
SIGNALS = "signals.npy"  # (2, signals): centre and scale
RELATIONS = "relations.msgpack"  # how each signal moves with its neighbours
WARM_START = "warm-start.msgpack"  # what the gateway's evidence had learned by the end of training

MAX_BYTES = 1 << 30  # unpacked; 1,000 nodes take about a twentieth of this


def encoder_file(position: int) -> str:
    return f"nodes/{position}/encoder.onnx"


def window_file(position: int) -> str:
    return f"nodes/{position}/window.npy"


def _files_of(manifest: Manifest, node: str | None) -> list[str]:
    prefix = "" if node is None else f"nodes/{manifest.position(node)}/"
    return [name for name in manifest.checksums if name.startswith(prefix)]


def array_bytes(array: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


class _Version(msgspec.Struct):
    format: int


class Bundle:
    def __init__(self, manifest: Manifest, files: Mapping[str, bytes], text: bytes = b"") -> None:
        checksums = {name: sha256(files[name]).hexdigest() for name in sorted(files)}
        self.manifest = replace(manifest, checksums=checksums)
        self._files = dict(files)
        self._widths: dict[str, tuple[int | None, int]] = {}  # checked once it has been saved
        # The id belongs to the text as written, whatever fields a later reader adds to it.
        self._text = text or msgspec.json.format(msgspec.json.encode(self.manifest))
        self.id = manifest.part_of or sha256(self._text).hexdigest()[:12]

    def model(self, name: str) -> Model:
        graph = self.file(name)
        try:
            model = Model(graph)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"onnxruntime cannot load the bundle's {name}: {error}") from error
        takes, gives = self._widths.get(name, (None, None))
        if (takes and model.takes != [takes]) or (gives is not None and model.gives != [gives]):
            raise _misfit(name)
        return model

    def array(self, name: str) -> Floats:
        content = self.file(name)
        try:
            array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
        except (ValueError, MemoryError, TokenError) as error:
            raise InputError(f"the bundle's {name} is not a plain array: {error}") from error
        if array.dtype.kind not in "fiub":
            raise InputError(f"the bundle's {name} does not hold numbers")
        return array

    def _check(self) -> None:
        """Arrays are checked now, and each graph when it is loaded."""
        manifest, count = self.manifest, len(self.manifest.nodes)
        signals = sum(spec.signals for spec in manifest.nodes)
        if len({spec.name for spec in manifest.nodes}) < count:
            raise InputError("the bundle has two nodes of one name")
        widths = {SIGNALS: signals}
        self._widths = {
            PREDICTOR: (signals, signals),
            AGNN: (signals + count, count),
            FAULT_GTN: (None, len(manifest.faults)),
            STATE_GTN: (None, len(manifest.states.names) if manifest.states else 0),
        }
        for i, spec in enumerate(manifest.nodes):
            if not all(0 <= other < count and other != i for other in spec.neighbours):
                raise InputError(f"the bundle's node {spec.name!r} has a neighbour that it lacks")
            self._widths[encoder_file(i)] = manifest.frame * len(spec.channels), spec.code_size
            widths[window_file(i)] = spec.code_size + 1
        for name in (name for name in self._files if name.endswith(".npy")):
            array = self.array(name)
            if name in widths and (array.shape[1:] != (widths[name],) or not array.size):
                raise _misfit(name)
            if np.isnan(array).any():
                raise InputError(f"the bundle's {name} holds NaN")

    def file(self, name: str) -> bytes:
        if name not in self._files:
            raise InputError(f"the bundle lacks {name}")
        return self._files[name]

    def part(self, node: str) -> Self:
        """All that this node needs, under the same id. Its size does not grow with the site."""
        position = self.manifest.position(node)
        spec = replace(self.manifest.nodes[position], neighbours=())
        files = {name(0): self.file(name(position)) for name in (encoder_file, window_file)}
        manifest = replace(self.manifest, format=PART_FORMAT, nodes=(spec,), part_of=self.id)
        part = type(self)(manifest, files)
        part._check()
        return part

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in [(MANIFEST, self._text), *sorted(self._files.items())]:
                # A bare ZipInfo has a fixed date, so equal bundles are equal files.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()

    def save(self, path: Path) -> None:
        write_atomically(path, self.to_bytes())

    @classmethod
    def load(cls, path: str | PathLike[str], node: str | None = None) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes(), node)
        except OSError as error:
            raise InputError(f"cannot read the bundle {path}: {error.strerror}") from error
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    @classmethod
    def from_bytes(cls, content: bytes, node: str | None = None, expected: str = "") -> Self:
        """Given a node, read only its part. Given an `expected` id, refuse any other."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise InputError(f"the bundle unpacks to more than {MAX_BYTES:,} bytes")
                text = archive.read(MANIFEST)
                if (version := msgspec.json.decode(text, type=_Version).format) > FORMAT:
                    raise InputError(
                        f"the bundle has format {version}, and this oddmote reads up to {FORMAT}: "
                        "upgrade oddmote"
                    )
                manifest = msgspec.json.decode(text, type=Manifest)
                files = {name: archive.read(name) for name in _files_of(manifest, node)}
                bundle = cls(manifest, files, text)
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f"not an oddmote bundle, or a damaged one ({error})") from error
        for name, checksum in bundle.manifest.checksums.items():
            if manifest.checksums[name] != checksum:
                raise InputError(f"the bundle's {name} does not match its checksum")
        bundle._check()
        if expected and bundle.id != expected:
            raise InputError(f"it is the bundle {bundle.id}, not {expected}")
        return bundle if node is None else bundle.part(node)


def _misfit(name: str) -> InputError:
    return InputError(f"the bundle's {name} does not fit its manifest")


# What zipfile and msgspec raise between them on a file that is cut off or scrambled.
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError)
