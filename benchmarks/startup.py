"""Seconds from starting the `stream` command to its first prediction, with an empty and a filled cache.

python -m benchmarks.startup
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import praviC_jax as pv
from benchmarks.peers.states import our_model, seeded_state
from benchmarks.pool import generate_video
from benchmarks.timing import header, row


def first_prediction(folder: Path) -> float:
    command = [sys.executable, "-m", "praviC_jax.main", f"--model={folder / 'model'}", f"--source={folder / 'a.mp4'}"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"PRAVIC_CACHE": str(folder)}) as process:
        assert b"prediction" in process.stdout.readline()
        seconds = time.perf_counter() - start
        process.communicate()
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pv.save(our_model("x3d_m", seeded_state("x3d_m")), folder / "model")
        generate_video(folder / "a.mp4", 30)
        header("First prediction of X3D-M", ["First run, s", "Second", "Third"])
        row(*(first_prediction(folder) for _ in range(3)))


if __name__ == "__main__":
    main()
