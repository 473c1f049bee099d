"""One torch module to one ONNX graph, checked against the module."""

import logging
import warnings
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from ..core.errors import OddmoteError
from ..core.runtime import Model

# Pinned, since onnx's defaults run ahead of what onnxruntime accepts.
OPSET, IR_VERSION = 18, 9


class Exportable(nn.Module):
    """A module with one input, whose first axis counts cases.

    `sizes` are its constructor's arguments. With its state they say all there is to it.
    """

    outputs: ClassVar[tuple[str, ...]]

    def __init__(self, **sizes: int) -> None:
        super().__init__()
        self.sizes = sizes

    def deployed(self) -> Self:
        """The form that is exported. It is checked against this one."""
        return self

    def tolerance(self, cases: Tensor) -> float:
        """How far the graph's outputs may be from the module's, as a share of their size."""
        return 1e-4


class Exporter:
    """Tracing takes seconds, so modules of one shape share a trace and only swap weights."""

    _traces: ClassVar[dict[str, Any]] = {}

    def __call__(self, name: str, module: Exportable, examples: Tensor) -> bytes:
        shape, deployed = f"{type(module).__name__} {module.sizes}", module.eval().deployed()
        with _quiet():
            if shape not in self._traces:
                self._traces[shape] = torch.onnx.export(
                    deployed,
                    (examples[[0, 0, 0]],),
                    input_names=["input"],
                    output_names=module.outputs,
                    dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
                    opset_version=OPSET,
                    optimize=False,  # it would fold weights together; onnxruntime does so later
                    verbose=False,
                )
            program = self._traces[shape]
            program.apply_weights(deployed.state_dict())
        proto = program.model_proto
        proto.ir_version = IR_VERSION
        graph = proto.graph
        # The exporter's notes hold stack traces, with the paths of the training machine.
        for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
            part.ClearField("metadata_props")
        graph.ClearField("value_info")
        content = proto.SerializeToString()
        check_parity(name, module, content, examples)
        return content


def check_parity(name: str, module: Exportable, graph: bytes, examples: Tensor) -> None:
    model, tolerance = Model(graph), module.tolerance(examples)
    with torch.no_grad():
        answer: Tensor | tuple[Tensor, ...] = module.eval()(examples)
    answers = [part.numpy() for part in (answer if isinstance(answer, tuple) else (answer,))]
    for cases in (examples.numpy(), examples.numpy()[:1]):
        for output, want, got in zip(module.outputs, answers, model(cases), strict=True):
            gap = np.abs(got - want[: len(cases)])
            if not (gap <= tolerance * (1 + np.abs(want).max(axis=0))).all():
                raise OddmoteError(
                    f"onnxruntime and torch disagree on the {output} of {name} by {gap.max():.2g}, "
                    "so no bundle was written"
                )


@contextmanager
def _quiet() -> Generator[None]:
    """The exporter warns of its own internals, which a user can do nothing about."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
