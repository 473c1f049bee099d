"""What `clean` does."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core.bundle import Bundle
from ...core.errors import InputError
from ...gateway.cleaning.series import Flag, Series
from ...gateway.display.overview import manifest_of
from ...gateway.store import History, open_store
from ...training.data import DataOptions, Recording
from ...training.data.files import files_in
from ...training.data.formats import read_tables
from ...training.data.stored import is_store
from ...training.data.table import SUFFIXES
from ...training.progress import progress_bars
from .recordings import clean_recording, replayed
from .report import write_report
from .tables import Shape, write_frame, write_long


def check_outputs(sources: Sequence[str], tables: Sequence[Path], report: Path | None) -> None:
    """Whatever is wrong with them is told before the work."""
    taken = {Path(source).resolve() for source in sources}
    taken |= {file for folder in taken if folder.is_dir() for file in folder.iterdir()}
    for path in tables:
        if path.suffix.lower() not in (".csv", ".parquet"):
            raise InputError(f"{path} must end in .csv or .parquet")
    for path in filter(None, [*tables, report]):
        if path.resolve() in taken:
            raise InputError(
                f"{path} would overwrite the data or another result. Name another file"
            )
        taken.add(path.resolve())
        path.parent.mkdir(parents=True, exist_ok=True)


def run_clean(
    source: Path,
    options: DataOptions,
    recording: Recording,
    bundle: Bundle | None,
    out: Path,
    series: Path | None,
    report: Path | None,
) -> None:
    """`source` is the first of the DATA. A store has its incidents already, unless a bundle is to
    look for them anew."""
    if is_store(source) and not bundle:
        manifest = manifest_of(History.of(open_store(source), options.site))
        verdicts = recording.verdicts
    else:
        with progress_bars():
            manifest, verdicts = bundle and bundle.manifest, replayed(recording, bundle)
    site = clean_recording(recording, manifest, verdicts)
    write_long(site, out)
    print(_summary(site), f"Flags and estimates: {out}", sep="\n")
    if series:
        write_frame(shape_of(source, options).frame(site), series)
        print(f"Cleaned series: {series}")
    if report:
        write_report(site, report)
        print(f"Report: {report}")


def shape_of(source: Path, options: DataOptions) -> Shape:
    """That of the first table there, if there is one."""
    files = list(files_in(source)) if source.exists() and not is_store(source) else []
    tables = [file for file in files if len(files) == 1 or file.name.suffix.lower() in SUFFIXES]
    if not tables or source.is_dir():
        return Shape()
    logging.disable(logging.WARNING)  # the user has been told of its oddities once
    try:
        return Shape.of(next(read_tables(tables[0], options)), options)
    finally:
        logging.disable(logging.NOTSET)


def _summary(site: Sequence[Series]) -> str:
    counts = np.sum([np.bincount(one.flags, minlength=max(Flag) + 1) for one in site], axis=0)
    lines = [
        f"{flag.value} {flag.name.lower().replace('_', ' '):<13} {counts[flag]:>12,} "
        f"{counts[flag] / counts.sum():>8.2%}"
        for flag in Flag
    ]
    wanted = int(counts[Flag.SUSPECT :].sum())
    empty = sum(np.count_nonzero(np.isnan(one.estimates)) for one in site)
    lines += [f"{wanted - empty:,} of the {wanted:,} values with flag 3, 4 or 9 have an estimate."]
    return "\n".join(lines if wanted else lines[:-1])
