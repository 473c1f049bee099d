"""A bundle in the making. Each stage of training runs on the graphs of the stages before it."""

import msgspec
from torch import Tensor

from ..core.arrays import Floats
from ..core.bundle import Bundle, array_bytes
from ..core.manifest import Manifest
from .graphs import Exportable, Exporter

EXAMPLES = 32  # real inputs on which each graph is checked


class Draft:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.modules: dict[str, tuple[Exportable, Tensor]] = {}
        self.arrays: dict[str, Floats] = {}
        self.records: dict[str, bytes] = {}
        self._files: dict[str, bytes] = {}
        self._export = Exporter()

    def add_module(self, name: str, module: Exportable, inputs: Tensor) -> None:
        examples = inputs[:: max(1, len(inputs) // EXAMPLES)][:EXAMPLES].clone()
        self._files[name] = self._export(name, module, examples)
        self.modules[name] = module, examples

    def add_array(self, name: str, array: Floats) -> None:
        self.arrays[name] = array.copy(order="C")
        self._files[name] = array_bytes(self.arrays[name])

    def add_record(self, name: str, content: bytes) -> None:
        """Add a file that is neither a graph nor one array."""
        self.records[name] = self._files[name] = content

    def bundle(self) -> Bundle:
        # As a reader will see it: a 2 where the type says 2.0 would give another id.
        return Bundle(msgspec.convert(msgspec.to_builtins(self.manifest), Manifest), self._files)
