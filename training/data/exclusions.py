"""Stretches of time that a user knows to be unfit, such as a fault or an installation."""

import logging
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from ...core.errors import InputError
from ...core.times import EARLIEST, LATEST, from_datetime
from .options import DataOptions
from .recording import Recording

log = logging.getLogger(__name__)


def exclude(recording: Recording, options: DataOptions) -> Recording:
    for text in options.exclude:
        start, stop = _parse(text, ZoneInfo(options.timezone or "UTC"))
        tracks = recording.tracks
        keep = {node: (own.times < start) | (own.times >= stop) for node, own in tracks.items()}
        count = sum(np.count_nonzero(~mask) for mask in keep.values())
        log.log(
            logging.INFO if count else logging.WARNING, "Excluded %d readings in %s", count, text
        )
        kept = {node: tracks[node].take(mask) for node, mask in keep.items() if mask.any()}
        if not kept:
            raise InputError(f"--exclude {text} leaves no readings.")
        recording = replace(recording, tracks=kept)
    return recording


def _parse(text: str, zone: ZoneInfo) -> tuple[int, int]:
    def time(part: str, default: int) -> int:
        if not part.strip():
            return default
        moment = datetime.fromisoformat(part.strip())
        return from_datetime(moment.replace(tzinfo=moment.tzinfo or zone))

    try:
        first, last = text.split("..")
        if (start := time(first, EARLIEST)) < (stop := time(last, LATEST)):
            return start, stop
    except (ValueError, OverflowError):
        pass
    raise InputError(
        f"--exclude {text!r} is not FROM..TO with the earlier time first, such as "
        "2027-01-02T10:00..2027-01-03. Either end may be left out."
    )
