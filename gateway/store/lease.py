"""The right to write a site.

On PostgreSQL it is an advisory lock of the one connection that does the writing. The lock ends
only with that connection, which is never reopened, so a worker that has lost its site cannot
commit, and so cannot acknowledge. On SQLite the state folder's lock does the job.
"""

from collections.abc import Generator
from contextlib import contextmanager, suppress
from hashlib import sha256

from sqlalchemy import BigInteger, ColumnElement, Connection, Engine, cast, func, select
from sqlalchemy.exc import DBAPIError

from .database import StoreError

SILENCE = 10  # seconds without a statement, after which the server takes a worker for dead


class NotHeld(StoreError):
    """Another gateway has the site, or may have by now."""


def lock_key(site: str) -> ColumnElement[int]:
    return cast(int.from_bytes(sha256(site.encode()).digest()[:8], signed=True), BigInteger)


class Lease:
    def __init__(self, store: Engine, site: str) -> None:
        self._site, self._db = site, store.connect()
        self._shared = store.dialect.name == "postgresql"
        if not self._shared:
            return
        with self.transaction() as db:
            won = db.scalar(select(func.pg_try_advisory_lock(lock_key(site))))
        if not won:
            self._db.close()
            raise NotHeld(f"another gateway holds site {site}")
        self._db.detach()  # so that closing it ends the lock, and does not pool it
        self._set(tcp_keepalives_idle="4", tcp_keepalives_interval="2", tcp_keepalives_count="3")

    def expire_in_silence(self) -> None:
        """From now on the holder makes a transaction every few seconds, or has hung."""
        if self._shared:
            limit = f"{SILENCE}s"
            self._set(idle_session_timeout=limit, idle_in_transaction_session_timeout=limit)

    @contextmanager
    def transaction(self) -> Generator[Connection]:
        lost = f"lost the connection that holds site {self._site}"
        if self._db.invalidated:
            raise NotHeld(lost)
        try:
            with self._db.begin():
                yield self._db
        except DBAPIError as error:
            if error.connection_invalidated:
                raise NotHeld(lost) from error
            raise

    def close(self) -> None:
        if self._shared:  # the server would notice the closing only a moment later
            with suppress(NotHeld), self.transaction() as db:
                db.execute(select(func.pg_advisory_unlock_all()))
        self._db.close()

    def _set(self, **settings: str) -> None:
        with self.transaction() as db:
            db.execute(select(*(func.set_config(*item, False) for item in settings.items())))
