"""How a setting names the channels that it is for."""

from fnmatch import fnmatchcase


def names_channel(pattern: str, node: str, channel: str) -> bool:
    """A pattern is `CHANNEL` or `NODE/CHANNEL`, with a shell's wildcards. A name also matches
    itself, though it may hold a slash or brackets."""
    names = (channel, f"{node}/{channel}") if "/" in pattern else (channel,)
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)
