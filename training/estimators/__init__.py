"""The three models on plain arrays, with scikit-learn's conventions."""

from .agnn import AGNN
from .dbn import DBNQuarterSphere
from .gtn import GTN

__all__ = ["AGNN", "GTN", "DBNQuarterSphere"]
