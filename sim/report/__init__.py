"""`report.html`: one self-contained page on a replay."""

from .contest import Entry, contest
from .page import write_report

__all__ = ["Entry", "contest", "write_report"]
