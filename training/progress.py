"""Progress bars on standard error. Loops report here, and a caller chooses to show them."""

from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

T = TypeVar("T")

_bars = ContextVar[Progress | None]("bars", default=None)


@contextmanager
def progress_bars() -> Generator[None]:
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    with Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True)) as bars:
        token = _bars.set(bars)
        try:
            yield
        finally:
            _bars.reset(token)


def track(items: Collection[T], description: str) -> Iterator[T]:
    if (bars := _bars.get()) is None:
        yield from items
        return
    task = bars.add_task(description, total=len(items))
    for item in items:
        yield item
        bars.advance(task)
