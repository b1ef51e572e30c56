"""Where the time goes, by kind of XLA kernel. It runs on one CPU core, so that the parts add up. Linux only.

python -m benchmarks.profiles [FAMILY | e2e_load | training ...] [--streams=1]
"""

import argparse
import collections
import itertools
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from benchmarks import e2e_load, training
from benchmarks.peers.states import FAMILIES, our_model, seeded_state
from benchmarks.timing import Stepping, feeding, header, interleave, random_video, row, typical
from praviC_jax.memory import keep_freed_memory
from praviC_jax.networks.e2e_load import E2ELoad

# XLA names a fused loop after its last operations. The first match counts.
KINDS = {
    "Products and dense convolutions": r"dot|^conv_|^convolution|ynn",
    "Copying, padding, joining": r"copy|concatenate|pad|slice|select|gather|transpose",
    "Depthwise and element-wise loops": "",
}
CONTAINERS = re.compile(r"cond|while|call|jit_|end:")


def kernel_milliseconds(call: Callable[[], object], calls: int) -> collections.Counter:
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, profiler_options=options):
            for _ in range(calls):
                call()
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    totals = collections.Counter()
    for event in (event for plane in trace.planes for line in plane.lines for event in line.events):
        if "hlo_op" in dict(event.stats) and not CONTAINERS.match(event.name):
            kind = next(kind for kind, pattern in KINDS.items() if re.search(pattern, event.name))
            totals[kind] += event.duration_ns / 1e6 / calls
    return totals


def workload(name: str, streams: int) -> tuple[Callable[[], object], int]:
    """Returns a call, and how many of them make a whole number of cycles."""
    if name in FAMILIES:
        model = our_model(name, seeded_state(name))
        return feeding(Stepping(model, streams), random_video(2, streams, model.size)), 32
    keep_freed_memory()
    if name == "training":
        return training.our_update(seeded_state("x3d_m"), random_video(4, 13, 112)), 3
    network, dtype, chunks = E2ELoad(), np.dtype("float32"), itertools.count(1000)
    variables = network.prepare(network.initialise(jax.random.key(0), 224), 224, dtype)
    feed = e2e_load.feeders(network, variables, 224, dtype)["ours"]
    frames = np.ones((network.chunk_length, 224, 224, 3), dtype)
    return lambda: np.asarray(feed(frames, next(chunks))), network.history_stride


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=[*FAMILIES, "e2e_load", "training"])
    parser.add_argument("--streams", type=int, default=1)
    flags = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # Python would interrupt the kernels.
    header("Milliseconds per call on one core", ["Work", "Total", *KINDS, "Outside kernels"])
    for name in flags.names:
        call, calls = workload(name, flags.streams)
        call()
        total = typical(interleave({name: call}, 3, calls)[name])
        parts = kernel_milliseconds(call, calls)
        row(name, total, *(float(parts[kind]) for kind in KINDS), total - parts.total())


if __name__ == "__main__":
    main()
