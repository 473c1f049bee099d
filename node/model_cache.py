"""The bundles that a node keeps on disk, and which of them it runs."""

import re
from pathlib import Path

from ..core.bundle import Bundle
from ..core.errors import InputError
from ..core.files import write_atomically

KEPT = 5  # the most recent, besides the one that runs


class ModelCache:
    def __init__(self, state: Path, node: str) -> None:
        self._folder, self._node = state / "models", node
        self._choice = self._folder / "choice"
        text = self._choice.read_bytes() if self._choice.exists() else b""
        match = re.fullmatch(rb"running (\w*)\ngiven (\w*)\n", text)
        self._damaged = self._choice.exists() and not match
        self._running, self._given = (match[1].decode(), match[2].decode()) if match else ("", "")

    def is_new(self, given: Bundle) -> bool:
        """The same option on every start must not undo a later deployment."""
        return given.id != self._given

    def current(self, given: Bundle | None) -> Bundle | None:
        """What a node that starts with this `--bundle` should run."""
        if given and self.is_new(given):
            return given
        if self._damaged:
            raise InputError(f"{self._choice} is damaged")
        kept = self.load(self._running) if self._running else None
        return given if given and kept and given.id == kept.id else kept  # one copy in memory

    def holds(self, bundle: str) -> bool:
        """Whether it is here and whole. One that is not can be fetched again."""
        try:
            return bool(self.load(bundle))
        except (InputError, OSError):
            return False

    def load(self, bundle: str) -> Bundle:
        return Bundle.from_bytes(self._path(bundle).read_bytes(), self._node, expected=bundle)

    def keep(self, bundle: Bundle) -> None:
        write_atomically(new := self._path(bundle.id), bundle.part(self._node).to_bytes())
        spare = set(self._folder.glob("*.bundle")) - {new, self._path(self._running)}
        for path in sorted(spare, key=lambda path: -path.stat().st_mtime)[KEPT - 1 :]:
            path.unlink()

    def choose(self, bundle: str, *, given: bool = False) -> None:
        last_given = bundle if given else self._given
        write_atomically(self._choice, f"running {bundle}\ngiven {last_given}\n".encode())
        if self._path(self._running).exists():
            self._path(self._running).touch()  # a rollback's first choice is the last to go
        self._running, self._given = bundle, last_given

    def _path(self, bundle: str) -> Path:
        return self._folder / f"{bundle}.bundle"
