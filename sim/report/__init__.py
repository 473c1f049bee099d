"""`report.html`: one self-contained page on a replay."""

from .comparison import Entry, compare
from .page import write_report

__all__ = ["Entry", "compare", "write_report"]
