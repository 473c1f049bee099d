"""`report.html`: one self-contained page on a replay."""

from pathlib import Path

from ..runs import Run


def write_report(path: Path, run: Run, injected: Run | None = None) -> None:
    path.write_text("")
