"""Durations as users write them."""

import re

from .errors import InputError

_SECONDS = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86400}


def parse_duration(text: object) -> int:
    """In microseconds. A bare number counts seconds."""
    match = re.fullmatch(rf"(\d{{0,9}}\.?\d{{1,9}}) ?({'|'.join(_SECONDS)})?", str(text))
    duration = round(float(match[1]) * _SECONDS[match[2] or "s"] * 1e6) if match else 0
    if not duration:
        raise InputError(f"{text!r} is not a duration such as 40ms, 10s, 5min or 1h.")
    return duration
