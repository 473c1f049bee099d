"""Makes glibc give freed memory back to the system. With another C library, these do nothing."""

import ctypes
import platform

_M_MMAP_THRESHOLD = -3  # see mallopt(3)


def hand_back_large_blocks() -> None:
    """From now on. Once glibc has freed one large block, it keeps later ones for reuse: after a
    wide model is loaded, 5 MB for good. Setting the limit, even to its default, ends this."""
    _call("mallopt", _M_MMAP_THRESHOLD, 128 << 10)


def hand_back_freed_memory() -> None:
    """Once. glibc keeps freed arrays of up to 32 MB, a node's size in training, and a site's do
    not fit in them, so they would count towards the next stage's peak."""
    _call("malloc_trim", 0)


def _call(function: str, *arguments: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        getattr(ctypes.CDLL(None), function)(*arguments)
