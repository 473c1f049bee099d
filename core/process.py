"""What both daemons need from the operating system: a folder to themselves and a way to stop."""

import signal
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from filelock import FileLock, Timeout

from .errors import OddmoteError


@contextmanager
def sole_use(state: Path, role: str) -> Generator[None]:
    """Keep other daemons of this role out of the state folder."""
    state.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(state / f"{role}.lock").acquire(timeout=0)
    except Timeout:
        raise OddmoteError(f"another {role} is running on {state}") from None
    with lock:
        yield


def stop_on_signals() -> Event:
    """An event that Ctrl-C and SIGTERM set, so that the work in hand can be saved."""
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop
