"""Keeping freed buffers for the next batch: fresh pages from the kernel cost more than most work on them.

This tunes glibc's allocator, and leaves any other alone.
"""

import ctypes
import mmap
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGEST_KEPT = 32 << 20  # the most that glibc allows
_BLOCK = _LARGEST_KEPT // 2
_TIGHT = 80 << 20  # with so little, memory is given back often, and huge pages would be zeroed each time

_libc = ctypes.CDLL(None)
_libc.malloc.restype = ctypes.c_void_p
_statm = Path("/proc/self/statm")
_IS_GLIBC = hasattr(_libc, "malloc_trim") and _statm.exists()


def share_one_pool() -> None:
    """Call this before any thread starts, or some will keep a pool of their own."""
    if _IS_GLIBC:
        _libc.mallopt(_M_ARENA_MAX, 1)


def keep_freed_memory(limit: int) -> None:
    """Keep up to `limit` freed bytes, in huge pages. None of them is resident until it is used."""
    if not _IS_GLIBC:
        return
    limit = min(limit, 1 << 30)
    share_one_pool()
    _libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT)
    _libc.mallopt(_M_TRIM_THRESHOLD, limit + _BLOCK)
    blocks = list(filter(None, map(_libc.malloc, [_BLOCK] * (limit // _BLOCK if limit > _TIGHT else 0))))
    for block in blocks:
        _libc.madvise(ctypes.c_void_p(block & -mmap.PAGESIZE), _BLOCK, mmap.MADV_HUGEPAGE)
    for block in blocks:
        _libc.free(ctypes.c_void_p(block))


def release_memory_above(resident_bytes: int) -> None:
    """Give back the gaps between live buffers too, if the process has grown this large."""
    if _IS_GLIBC and int(_statm.read_bytes().split()[1]) * mmap.PAGESIZE > resident_bytes:
        _libc.malloc_trim(0)
