"""Torch modules to a bundle. No graph gets in unless onnxruntime agrees with torch on it."""

from .draft import Draft
from .graphs import Exportable

__all__ = ["Draft", "Exportable"]
