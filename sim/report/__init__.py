"""`report.html`: one self-contained page on a replay."""

from .comparison import Entry, compare
from .origin import Origin
from .page import write_report
from .verdict import verdict_on

__all__ = ["Entry", "Origin", "compare", "verdict_on", "write_report"]
