"""Whether a bundle suits this node."""

from collections.abc import Sequence

import numpy as np

from ..core.bundle import Bundle
from ..core.errors import InputError
from ..core.manifest import Channel
from .detector import Detector
from .settings import NodeSettings


def check_fit(bundle: Bundle, settings: NodeSettings, channels: Sequence[Channel]) -> None:
    """Raise an InputError unless it runs, and on these channels, if any are known yet."""
    try:
        detector = Detector(bundle, settings.name)
        wanted = detector.spec.channels
        detector.run(np.tile([channel.typical for channel in wanted], (detector.frame, 1)))
    except InputError:
        raise
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError(f"the bundle's model does not run: {error}") from error
    if (detector.spec.raw or detector.spec.plain) and not settings.raw:
        raise InputError("the bundle needs readings, but the node has raw = false: train --no-raw")
    units = {channel.name: channel.unit for channel in channels}
    if units and (lacking := [channel.name for channel in wanted if channel.name not in units]):
        raise InputError(f"the bundle wants {listed(lacking)}; the node has {listed(list(units))}")
    for channel in wanted:
        if channel.unit and (unit := units.get(channel.name)) and unit != channel.unit:
            raise InputError(
                f"the bundle has {channel.name} in {channel.unit}; the node, in {unit}"
            )


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more or "no channel"
