"""The gateway's side of `oddmote deploy`: its bundles live in the store."""

from collections.abc import Callable

from sqlalchemy.exc import OperationalError

from ...core.bundle import Bundle
from ...core.errors import OddmoteError
from ..store import History, Journal, schema


class StoredBundles:
    """The gateway as a `Host` of bundles."""

    def __init__(
        self, journal: Journal, history: History, activate: Callable[[Bundle | None], None]
    ) -> None:
        self._journal, self._history, self._activate = journal, history, activate

    @property
    def running(self) -> str:
        return self._history.overview().bundle or ""

    def holds(self, bundle: str) -> bool:
        query = self._history.select(schema.bundles, schema.bundles.c.id == bundle)
        return bool(list(self._history.rows(query.with_only_columns(schema.bundles.c.id))))

    def stage(self, bundle: str, content: bytes) -> None:
        whole = Bundle.from_bytes(content, expected=bundle)
        try:
            self._journal.keep_bundle(whole)
        except OperationalError as error:
            raise OddmoteError(f"cannot write the store: {error.orig}") from error

    def switch(self, bundle: str) -> None:
        self._activate(self._history.bundle(bundle))
