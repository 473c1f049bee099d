"""Recordings, and how they are loaded from users' tables and published data sets."""

from .options import DataOptions
from .recording import Labels, Recording, Track
from .sources import load

__all__ = ["DataOptions", "Labels", "Recording", "Track", "load"]
