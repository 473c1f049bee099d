"""What runs on a workstation: reading recordings, and training and calibrating the models."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .estimators import AGNN, GTN, DBNQuarterSphere

__all__ = ["AGNN", "GTN", "DBNQuarterSphere"]


def __getattr__(name: str) -> object:
    # On first use, so that a backtest can read a recording without seconds of importing torch.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".estimators", __name__), name)
