"""What both daemons need from the system: a folder to themselves, a way to stop, a watchdog."""

import atexit
import logging
import os
import signal
import socket
import threading
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from time import monotonic

from filelock import FileLock, Timeout

from .errors import OddmoteError
from .files import make_private_folder

log = logging.getLogger(__name__)


@contextmanager
def sole_use(state: Path, role: str) -> Generator[None]:
    """Keep other daemons of this role out of the state folder."""
    make_private_folder(state)
    try:
        lock = FileLock(state / f"{role}.lock").acquire(timeout=0)
    except Timeout:
        raise OddmoteError(f"another {role} is running on {state}") from None
    with lock:
        yield


def stop_on_signals() -> Event:
    """An event that Ctrl-C and SIGTERM set, so that the work in hand can be saved.

    The death of any thread sets it too, and makes the exit status 1: a daemon that has lost its
    link or its input would otherwise look well and do nothing.
    """
    stop = Event()

    def on_death(death: threading.ExceptHookArgs) -> None:
        name = death.thread.name if death.thread else "?"
        log.error(
            "stopping, because the thread %s died of %r",
            name,
            death.exc_value,
            exc_info=death.exc_value,
        )
        atexit.register(os._exit, 1)
        stop.set()

    threading.excepthook = on_death
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda _number, _frame: stop.set())
    return stop


class Watchdog:
    """Tells systemd, if it is listening, that the main loop still turns (see sd_notify(3))."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        self._due = 0.0

    def feed(self) -> None:
        if self._address and monotonic() >= self._due:
            self._due = monotonic() + 5
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
                notify.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, self._address)
