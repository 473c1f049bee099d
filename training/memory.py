"""Keeps what one stage of training has freed from counting towards the next one's peak."""

import ctypes
import platform


def hand_back_freed_memory() -> None:
    """glibc keeps freed arrays of up to 32 MB, a node's size, and a site's do not fit in them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
