"""Tells glibc's allocator to keep what is freed."""

import ctypes
import functools
import platform

import numpy as np

#: glibc maps fresh pages for every request above this size, and the kernel then zeroes them one by one.
LARGE_BYTES = 32 * 2**20

# From malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_small_blocks() -> None:
    """Stops glibc from returning a step's few megabytes to the kernel, only to fault them in again.

    Once a block has been freed, it keeps up to twice that size for reuse. No page of this one is ever touched.
    """
    np.empty(LARGE_BYTES - 2**20, np.uint8)


@functools.cache
def keep_freed_memory() -> None:
    """On a CPU, XLA asks for its scratch memory anew at every step. With large steps, that is a third of the time.

    It slows a small step by a tenth, because scratch memory then shares a heap with the results.
    """
    if platform.libc_ver()[0] == "glibc":
        for setting, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**31 - 1)):
            ctypes.CDLL(None).mallopt(setting, value)
