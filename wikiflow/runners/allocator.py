"""Keeping freed buffers for the next batch: fresh pages from the kernel cost more than most work on them."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGEST_KEPT = 32 << 20  # the most that glibc allows


def keep_freed_memory(limit: int) -> None:
    """Let glibc keep up to `limit` freed bytes, in one pool for all threads. Other allocators are left alone."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT)
        mallopt(_M_TRIM_THRESHOLD, min(limit, 2**31 - 1))
