"""From what a user lists as DATA to a recording."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from ...core.errors import InputError, suggestion
from ...core.schedules import parse_zone
from ...node.spectrum import BLOCK
from .excerpts import split_table
from .exclusions import exclude
from .files import File, files_in
from .formats import read_tables
from .merge import merge
from .naming import Found, name_nodes
from .options import DataOptions
from .recording import Recording
from .stored import is_store, load_stored
from .table import SUFFIXES, Table
from .uci import load_data_set
from .wav import SUFFIX, is_wav, read_wav

log = logging.getLogger(__name__)

READABLE = (*SUFFIXES, SUFFIX)

Listed = tuple[Table, File, bool]  # and whether the file is one of a folder


def load(sources: Sequence[str], options: DataOptions = DataOptions()) -> Recording:  # noqa: B008
    """Read tables, WAV files, folders of them, a gateway's state folder, or a UCI data set."""
    _check_options(options)
    return exclude(_load(sources, options), options)


def _load(sources: Sequence[str], options: DataOptions) -> Recording:
    if not sources:
        raise InputError("Give a table, a folder of tables or a data set such as uci:dsa.")
    for name in map(str, sources):
        if name.startswith("uci:") or is_store(Path(name)):
            if len(sources) > 1:
                raise InputError(f"{name} is a whole site, and cannot be joined to other data.")
            if name.startswith("uci:"):
                return load_data_set(name, options.data_dir)
            return load_stored(Path(name), options)

    listed = [entry for source in dict.fromkeys(sources) for entry in _tables_in(Path(source))]
    found: list[Found] = []
    if sounds := [(file, in_folder) for file, in_folder in listed if is_wav(file)]:
        options = replace(options, period=(period := options.period or BLOCK))
        found += [Found(read_wav(file, period), file, in_folder) for file, in_folder in sounds]
    # One at a time, since a table's text takes more memory than its readings do.
    tables = (
        (table, file, in_folder)
        for file, in_folder in listed
        if not is_wav(file)
        for table in read_tables(file, options)
    )
    for table, file, in_folder in _with_names_checked(tables, options):
        if table.cells.empty:
            log.warning("Skipped %s, which has no rows", table.source)
        found += [Found(one, file, in_folder) for one in split_table(table, options)]
    if not found:
        raise InputError(f"{listed[0][0].source} holds no readings.")
    return merge(name_nodes(found, options), options)


def _tables_in(path: Path) -> list[tuple[File, bool]]:
    """Each table, and whether it came from a folder or from an archive of several."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    files = list(files_in(path))
    if len(files) == 1 and not path.is_dir():
        return [(files[0], False)]
    tables = [file for file in files if _is_table(file.name)]
    if not tables:
        raise InputError(f"{path} holds no table. Their names end in {', '.join(READABLE)}.")
    if others := [file.path.name for file in files if not _is_table(file.name)]:
        log.info("%s: skipped %s", path, ", ".join(others))
    return [(file, path.is_dir() or len(tables) > 1) for file in tables]


def _is_table(name: PurePath) -> bool:
    return name.suffix.lower() in READABLE and name.stem.lower() not in ("readme", "license")


def _check_options(options: DataOptions) -> None:
    try:
        if options.wide and "node" not in re.compile(options.wide).groupindex:
            raise InputError("--wide needs a group called node: (?P<node>.+)_(?P<channel>.+)")
    except re.error as error:
        raise InputError(f"--wide is not a regular expression: {error}.") from error
    parse_zone(options.timezone)


def _with_names_checked(tables: Iterable[Listed], options: DataOptions) -> Iterator[Listed]:
    """A named column may be absent from some tables, but absent from all it is a slip.

    Tables are held back until each name has been seen, or a slip would show as some other error.
    """
    named = (options.label, options.truth, options.node_column, options.channel_column)
    unseen = [*filter(None, (*named, *options.ignore))]
    columns, held = dict[str, str](), list[Listed]()
    for entry in tables:
        cells = entry[0].cells
        columns |= {
            name.casefold(): name for name in (*cells.columns, *entry[0].hints.names.values())
        }
        unseen = [name for name in unseen if name.casefold() not in columns]
        unseen = [
            name
            for name in unseen
            if name not in options.ignore or not cells.select_dtypes("str").eq(name).any(axis=None)
        ]
        held.append(entry)
        while held and not unseen:
            yield held.pop(0)
    for name in unseen:
        raise InputError(f"There is no column {name!r}. {suggestion(name, columns.values())}")
