"""Keeping freed buffers for the next batch: fresh pages from the kernel cost more than most work on them.

This tunes glibc's allocator, and leaves any other alone.
"""

import ctypes
import mmap
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGEST_KEPT = 32 << 20  # the most that glibc allows

_libc = ctypes.CDLL(None)
_statm = Path("/proc/self/statm")
_IS_GLIBC = hasattr(_libc, "malloc_trim") and _statm.exists()


def keep_freed_memory(limit: int) -> None:
    """Keep up to `limit` freed bytes, in one pool for all threads."""
    if _IS_GLIBC:
        _libc.mallopt(_M_ARENA_MAX, 1)
        _libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT)
        _libc.mallopt(_M_TRIM_THRESHOLD, min(limit, 2**31 - 1))


def release_memory_above(resident_bytes: int) -> None:
    """Give back the gaps between live buffers too, if the process has grown this large."""
    if _IS_GLIBC and int(_statm.read_bytes().split()[1]) * mmap.PAGESIZE > resident_bytes:
        _libc.malloc_trim(0)
