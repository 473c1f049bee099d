"""Errors whose message is written for the user. The command line prints them with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class OddmoteError(Exception):
    """The work could not be done."""

    exit_status = 1


class InputError(OddmoteError, ValueError):
    """A file, an option or a message is wrong."""

    exit_status = 2


class NotFound(InputError):
    """There is no such site, node or incident."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name or, failing that, lists some."""
    names = list(known)
    if close := get_close_matches(name, names, n=1):
        return f"Did you mean {close[0]!r}?"
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return f"Choose from {', '.join(map(repr, names[:12]))}{more}."
