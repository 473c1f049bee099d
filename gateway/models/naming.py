"""The two GTNs: one names a signal's fault, and one names the state of the whole site."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...core.arrays import Floats, Ints, Singles, hold
from ...core.bundle import FAULT_GTN, STATE_GTN, Bundle
from ...core.manifest import StatesSpec
from ...core.messages import Attention
from ...core.times import EARLIEST, to_datetime

UNKNOWN = "unknown"

# A step of the fault GTN covers 16 ticks long ago, then 4, and lately 1: it sees a slow drift
# and the shape of a spike in one short sequence.
_WIDTHS = np.repeat([16, 4, 1], [10, 10, 12])
_STARTS = np.cumsum(_WIDTHS) - _WIDTHS
HISTORY = int(_WIDTHS.sum())  # ticks
LOOKS = (0, 8, 24)  # readings after a fault opens; at first, a spike and an offset look alike
SURE = 0.5  # the probability below which a fault is `unknown`
CLIP = 8.0  # deviations that the state GTN tells apart
MOMENTS = 4  # steps of its attention that an incident keeps
# The channels of `fault_windows`, as people are told of them.
INPUTS = ("deviation", "peak deviation", "level", "roughness", "flatness", "node's residual")


def fault_windows(histories: Floats) -> Singles:
    """A signal's residual and level and its node's residual, (cases, 3, HISTORY), as GTN input.

    Units drop out, so that one model serves every channel.
    """
    count = histories.size // HISTORY
    lines = hold(histories.reshape(count, HISTORY).T, np.full(count, np.nan))  # one a column
    lines = hold(lines[::-1], np.zeros(count))[::-1]  # a young gateway has no past
    lines = lines - np.median(lines[: HISTORY // 2], axis=0)
    deviation, level, residual = lines.T.reshape(histories.shape).transpose(1, 0, 2)

    def means(values: Floats) -> Floats:
        return np.add.reduceat(values, _STARTS, axis=1) / _WIDTHS

    def peaks(values: Floats) -> Floats:
        return np.maximum.reduceat(np.abs(values), _STARTS, axis=1)

    steps = np.abs(np.diff(level, axis=1, prepend=level[:, :1]))
    size = np.abs(deviation).max(axis=1, keepdims=True) + 1e-9
    usual_step = steps[:, : HISTORY // 2].mean(axis=1, keepdims=True) + 1e-3 * size
    channels = [
        means(deviation) / size,
        peaks(deviation) / size,
        np.arcsinh(means(level) / size),
        np.arcsinh(means(steps) / usual_step) / 2,
        means((steps == 0).astype(np.float64)),
        np.arcsinh(means(residual)) / 2,
    ]
    return np.stack(channels, axis=1).astype(np.float32)


def state_windows(features: Floats, window: int) -> Singles:
    """Every run of `window` ticks: (ticks − window + 1, features, window), as a view."""
    return sliding_window_view(features.clip(-CLIP, CLIP).astype(np.float32), window, axis=0)


class FaultNamer:
    def __init__(self, bundle: Bundle) -> None:
        self._kinds, self._model = bundle.manifest.faults, bundle.model(FAULT_GTN)

    def __call__(self, history: Floats, time: int, step: int) -> tuple[str, float, Attention]:
        """The kind of fault in a history that ends at `time`, the confidence, and the reasons."""
        chances, *reasons = (output[0] for output in self._model(fault_windows(history[None])))
        best = int(chances.argmax())
        kind = self._kinds[best] if chances[best] >= SURE else UNKNOWN
        return kind, round(float(chances[best]), 2), _attention(time, step, *reasons)


def _attention(time: int, step: int, gate: Singles, steps: Singles, inputs: Singles) -> Attention:
    # Under the causal mask, early steps are seen by more steps that have fewer to choose from.
    count = np.arange(1, len(steps) + 1)
    by_step = _relative(count @ steps / count[::-1])
    ticks_ago = HISTORY - np.append(_STARTS, HISTORY)
    edges = [to_datetime(max(EARLIEST, time - n * step)) for n in ticks_ago.tolist()]
    strongest = sorted(range(len(steps)), key=by_step.__getitem__)[-MOMENTS:]
    return Attention(
        round(float(gate[0]), 2),
        tuple(zip(INPUTS, _relative(inputs.mean(axis=0)), strict=True)),
        tuple((edges[i], edges[i + 1], by_step[i]) for i in sorted(strongest)),
    )


def _relative(weights: Floats | Singles) -> list[float]:
    """Rounded, so that a gateway and a backtest give equal incidents."""
    return [round(weight, 2) for weight in (weights / weights.max()).tolist()]


class StateNamer:
    def __init__(self, bundle: Bundle, spec: StatesSpec) -> None:
        self.window, self._names = spec.window, spec.names
        self._model = bundle.model(STATE_GTN)

    def __call__(self, features: Floats, before: int) -> tuple[Ints, list[str]]:
        """Name the state a few times a window. Returns the rows named, and their names.

        `features` begins with the last `window` − 1 of the `before` ticks that came earlier.
        """
        windows = state_windows(features, self.window)
        count = before + np.arange(1, len(windows) + 1)
        rows = np.flatnonzero((count >= self.window) & (count % max(1, self.window // 4) == 0))
        chunks = (windows[rows[i : i + 64]] for i in range(0, len(rows), 64))
        best = (self._model(chunk)[0].argmax(axis=1) for chunk in chunks)
        return rows, [self._names[i] for chunk in best for i in chunk]
