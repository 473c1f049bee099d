"""Files on disk and inside archives, seen alike."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path, PurePath
from zipfile import BadZipFile, ZipFile

from click import format_filename

from ...core.errors import InputError

# zipfile raises RuntimeError for an encrypted member and for an unknown compression method.
_UNREADABLE = (OSError, EOFError, BadZipFile, zlib.error, RuntimeError)
# What operating systems and open spreadsheets leave beside a user's files.
_LITTER = (".", "~$", "__MACOSX")


@dataclass(frozen=True)
class File:
    path: PurePath  # goes on through archives, as in logs.zip/may.csv
    fetch: Callable[[], bytes]

    @property
    def source(self) -> str:
        """The path as messages give it."""
        return format_filename(self.path)

    @property
    def name(self) -> PurePath:
        """The file's name once it is unpacked."""
        return PurePath(self.path.stem if self.path.suffix.lower() == ".gz" else self.path.name)

    def read(self) -> bytes:
        try:
            data = self.fetch()
            return gzip.decompress(data) if self.path.suffix.lower() == ".gz" else data
        except _UNREADABLE as error:
            raise InputError(f"Cannot read {self.path}: {error}.") from error


def files_in(path: Path, pattern: str = "*") -> Iterator[File]:
    """The file at `path` or those of the folder that match `pattern`, with zip archives opened."""
    if not path.is_dir():
        yield from _unzipped(File(path, path.read_bytes))
        return
    for entry in sorted(path.glob(pattern)):
        if entry.is_file() and not _is_litter(entry.relative_to(path)):
            yield from files_in(entry)


def _unzipped(file: File) -> Iterator[File]:
    if file.name.suffix.lower() != ".zip":
        yield file
        return
    try:
        archive = ZipFile(BytesIO(file.read()))
    except BadZipFile as error:
        raise InputError(f"{file.path} is not a whole zip archive.") from error
    for name in sorted(archive.namelist()):
        if not name.endswith("/") and not _is_litter(PurePath(name)):
            yield from _unzipped(File(file.path / name, partial(archive.read, name)))


def _is_litter(path: PurePath) -> bool:
    return any(part.startswith(_LITTER) for part in path.parts)
