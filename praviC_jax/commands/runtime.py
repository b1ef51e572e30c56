"""Sets the process up for a command: memory, the compilation cache, and the other hosts if there are any."""

import ctypes
import os
import platform

import jax

from praviC_jax.errors import require
from weights_import.download import cache_folder

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """On a CPU, XLA asks for its scratch memory anew at every step. By default glibc maps fresh pages each time."""
    if platform.libc_ver()[0] == "glibc":
        for setting, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**31 - 1)):
            ctypes.CDLL(None).mallopt(setting, value)


def use_compilation_cache() -> None:
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder().parent / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def join_hosts(coordinator: str | None, processes: int | None, process: int | None) -> None:
    if coordinator == "auto":
        jax.distributed.initialize()
    elif coordinator or processes is not None or process is not None:
        require(
            coordinator and processes and process is not None and 0 <= process < processes,
            "Several hosts need --coordinator=HOST:PORT, --processes=N and --process=0 to N-1, or --coordinator=auto.",
        )
        jax.distributed.initialize(coordinator, processes, process)
