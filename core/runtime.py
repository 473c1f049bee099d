"""ONNX models, run quietly on one thread. Nothing else imports onnxruntime."""

import os
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

# onnxruntime reads this while it is imported; its API call to the same end comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class Model:
    """An ONNX graph with one input, whose first axis counts cases."""

    def __init__(self, graph: bytes) -> None:
        options = cast(Any, onnxruntime).SessionOptions()
        # Idle pool threads spin, which costs most of a core.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        # A graph can name files for its weights. Under a path that is no folder, it finds none.
        folder = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(folder, os.devnull)
        self._session: Any = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        (cases,) = self._session.get_inputs()
        self._input: str = cases.name
        # The length of the second axis, if there is one, of the input and of the first output.
        self.takes: list[int] = cases.shape[1:2]
        self.gives: list[int] = self._session.get_outputs()[0].shape[1:2]
        self._outputs: list[str] = [output.name for output in self._session.get_outputs()]

    def __call__(self, cases: NDArray[Any]) -> list[NDArray[Any]]:
        return self._session.run(self._outputs, {self._input: cases})

    def live(self, case: NDArray[Any]) -> Callable[[NDArray[Any]], list[NDArray[Any]]]:
        """The same model for a caller that mostly has one case like this one. That case runs in
        arrays that are kept, since passing them in and out is a third of a small graph's call."""
        kept, binding = np.array([case]), self._session.io_binding()
        results, share = self(kept), cast(Any, onnxruntime).OrtValue.ortvalue_from_numpy
        binding.bind_ortvalue_input(self._input, share(kept))
        for name, result in zip(self._outputs, results, strict=True):
            binding.bind_ortvalue_output(name, share(result))

        def run(cases: NDArray[Any]) -> list[NDArray[Any]]:
            if cases.shape != kept.shape:
                return self(cases)
            kept[:] = cases
            self._session.run_with_iobinding(binding)
            return [result.copy() for result in results]

        return run
