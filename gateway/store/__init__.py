"""The gateway's database: SQLite in its state folder, or PostgreSQL, through one set of tables.

One `Journal` writes for each site. Any number of readers may use `History` beside it.
"""

from . import deliveries, feedback
from .database import StoreError
from .history import History
from .journal import Journal
from .opening import open_store

__all__ = ["History", "Journal", "StoreError", "deliveries", "feedback", "open_store"]
