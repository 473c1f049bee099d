"""Fetch an archive from the UCI Machine Learning Repository, once."""

import logging
import os
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pooch

from ...core.errors import OddmoteError

log = logging.getLogger(__name__)

UCI_URL = "https://archive.ics.uci.edu/static/public"


def download(archive: str) -> Path:
    """The cached copy of `archive`, which is a path below the repository's base URL."""
    url = f"{(os.environ.get('ODDMOTE_UCI_URL') or UCI_URL).rstrip('/')}/{archive}"
    cache = Path(os.environ.get("ODDMOTE_CACHE") or pooch.os_cache("oddmote")).expanduser()
    name = Path(archive).name
    pooch.get_logger().setLevel(logging.WARNING)  # or it tells our users to pin a checksum
    try:
        pooch.retrieve(url, known_hash=None, fname=name, path=cache, downloader=_fetch_zip)
    except (OSError, BadZipFile, zlib.error) as error:
        raise OddmoteError(
            f"Could not download {url} into {cache}: {error}. "
            "Try again, or fetch it another way and give --data-dir."
        ) from error
    return cache / name


def _fetch_zip(*request: Any, **_: Any) -> None:
    """Pooch keeps its scratch file only if this returns, so damage never enters the cache."""
    url, scratch, _owner = request
    log.info("Downloading %s", url)
    pooch.HTTPDownloader(timeout=60, chunk_size=1 << 16)(*request)
    with ZipFile(scratch) as archive:
        if damaged := archive.testzip():
            raise BadZipFile(f"{damaged} is damaged")
