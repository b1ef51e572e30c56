"""Sets the process up for a command: the compilation cache, and the other hosts if there are any."""

import os

import jax

from praviC_jax.errors import require
from weights_import.download import cache_folder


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
