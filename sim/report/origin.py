"""Where a replay's input came from, and what was said about it on the way."""

import logging
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Self


@dataclass
class Origin:
    data: Sequence[str] = ()
    bundle: Path | None = None
    compared: Path | None = None
    zone: tzinfo = UTC  # in which the report shows times
    warnings: list[str] = field(default_factory=list[str])

    @contextmanager
    def listening(self) -> Generator[Self]:
        """Meanwhile, keep each warning that is logged, once."""
        logger, keeper = logging.getLogger("oddmote"), _Keeper(self.warnings)
        logger.addHandler(keeper)
        try:
            yield self
        finally:
            logger.removeHandler(keeper)


class _Keeper(logging.Handler):
    def __init__(self, kept: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._kept = kept

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self._kept:
            self._kept.append(text)
