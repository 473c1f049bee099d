"""The threads that alert on one site, for as long as a gateway has it."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, contextmanager
from threading import Event, Thread
from traceback import format_tb

from sqlalchemy.exc import DBAPIError

from ...core.link import Broker
from ..store import History
from .destination import Destination, Undelivered
from .home_assistant import HomeAssistant
from .notifier import Notifier

log = logging.getLogger(__name__)

EVERY = 2.0  # seconds between looks at the store
GOODBYE = 3.0  # seconds that an alert on its way may hold up a stop


@contextmanager
def alerting(
    history: History,
    destinations: Sequence[Destination],
    home_assistant: Broker | None,
    digest: bool = True,
) -> Generator[None]:
    """Each destination has a thread, so that a dead one delays no other."""
    with ExitStack() as stack:
        for destination in destinations:
            stack.enter_context(_repeating(Notifier(history, destination, digest).poll))
        if home_assistant:
            devices = stack.enter_context(closing(HomeAssistant(history, home_assistant)))
            stack.enter_context(_repeating(devices.poll))
        yield


@contextmanager
def _repeating(job: Callable[[], None]) -> Generator[None]:
    stop = Event()

    def repeat() -> None:
        while not stop.wait(EVERY):
            try:
                job()
            except Undelivered as error:
                log.warning("%s Trying again later.", error)
            except DBAPIError as error:
                log.warning("alerts wait for the store: %s", error.orig)
            except Exception as error:  # a thread that died would silence every later alert
                # The error's own text may quote a URL, so only its type and its frames are logged.
                frames = "".join(format_tb(error.__traceback__)).rstrip()
                log.error("alerts failed with %s, and go on:\n%s", type(error).__name__, frames)

    thread = Thread(target=repeat, name="alerts", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(GOODBYE)
