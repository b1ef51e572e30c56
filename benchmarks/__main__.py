"""Runs every benchmark, each in a process of its own, on JAX's default device: python -m benchmarks"""

import os
import subprocess
import sys

# JAX would otherwise take three quarters of a GPU, here and in each benchmark, which PyTorch must share.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

from benchmarks.timing import torch_device

ON_GPU = torch_device() == "cuda"
BENCHMARKS = [
    f"peers.check --device={torch_device()}",
    "step",
    "step x3d_m --streams " + ("64 256" if ON_GPU else "8"),
    "interfaces",
    "training" + (" --batch=16 --frames=16 --size=224" if ON_GPU else ""),
    "e2e_load" + (" --dtype=bfloat16" if ON_GPU else ""),
    "pool",
    "commands",
    "startup",
    "precision",
]

statuses = [subprocess.call([sys.executable, "-m", *f"benchmarks.{line}".split()]) for line in BENCHMARKS]
sys.exit(any(statuses))
