"""Files that survive a crash whole, and that other users of the machine cannot read."""

import logging
import os
import shlex
import stat
from contextlib import suppress
from functools import partial
from pathlib import Path

log = logging.getLogger(__name__)

PRIVATE = 0o600


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """A crash leaves the old file or the new one, never half of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with open(draft, "wb", opener=partial(os.open, mode=mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def make_private_folder(folder: Path) -> None:
    """One that exists keeps its mode, since it may hold other things too."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def make_private_database(path: Path) -> None:
    """Create an SQLite file that only its owner can read, or close an older one to other users.

    SQLite gives its side files the same mode. Any trouble is left for it to report.
    """
    with suppress(OSError):
        path.touch(PRIVATE, exist_ok=False)
    for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
        with suppress(OSError):
            if _is_exposed(file):
                file.chmod(PRIVATE)


def warn_if_exposed(path: Path, secret: str) -> None:
    if _is_exposed(path):
        cure = f"chmod 600 {shlex.quote(str(path))}"
        log.warning("other users may be able to read %s in %s; run: %s", secret, path, cure)


def _is_exposed(path: Path) -> bool:
    """Access for the file's group is taken to be its owner's choice."""
    return bool(path.stat().st_mode & stat.S_IROTH)
