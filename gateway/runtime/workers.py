"""A worker: a gateway that shares a PostgreSQL store, and runs those of its sites that it can hold.

For a site that another worker holds, it is the standby. All the coordination is in `Lease`.
"""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from threading import Event

from sqlalchemy.exc import OperationalError

from ...core.process import Watchdog
from ..store.lease import NotHeld

log = logging.getLogger(__name__)

RETRY = 1.0  # seconds


def work(sites: Sequence[str], run_site: Callable[[str], None], stop: Event) -> None:
    """Until `stop` is set, or any site fails for another reason than its lease."""
    with ThreadPoolExecutor(len(sites)) as pool:
        runs = [pool.submit(_contend, site, run_site, stop) for site in sites]
        wait(runs, return_when=FIRST_EXCEPTION)
        stop.set()
    for run in runs:
        run.result()


def _contend(site: str, run_site: Callable[[str], None], stop: Event) -> None:
    said, watchdog = "", Watchdog()
    while not stop.is_set():
        watchdog.feed()
        try:
            run_site(site)
        except (NotHeld, OperationalError) as error:
            reason = (
                str(error) if isinstance(error, NotHeld) else f"cannot reach the store of {site}"
            )
            if reason != said:
                log.info("%s; standing by", said := reason)
            stop.wait(RETRY)
