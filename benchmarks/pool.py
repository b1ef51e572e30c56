"""Streams per device, memory per stream, and how close `stream` comes to the slower of its two halves.

python -m benchmarks.pool [--model=DIR] [--slots 1 4 16] [--video=FILE]
"""

import argparse
import contextlib
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

import praviC_jax as pv
from praviC_jax.networks.x3d import X3D
from praviC_jax.serving.options import StreamOptions
from praviC_jax.serving.pool import StreamPool
from praviC_jax.serving.runner import StreamRunner
from praviC_jax.video.read import iterate_frames
from praviC_jax.video.write import write_video


def monitoring_model(folder: str | None) -> pv.Model:
    """The model in `folder`, or else X3D-M with random weights."""
    if folder:
        return pv.load(folder, monitor=True)
    network, preprocessing = X3D(400), pv.Preprocessing(size=224, fps=6.0, resize=256)
    variables = jax.jit(network.initialise, static_argnums=1)(jax.random.key(0), preprocessing.size)
    return pv.Model(variables, network, preprocessing, tuple(map(str, range(400))), saw_background=True, monitor=True)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure_pool(model: pv.Model, slots: int, steps: int) -> None:
    pool = StreamPool(model, slots)
    frames = dict(enumerate(np.random.default_rng(0).integers(0, 256, (slots, model.size, model.size, 3), np.uint8)))
    for stream in frames:
        pool.join(stream)

    def cycle() -> None:
        for _ in range(model.stride):
            pool.step(frames)

    step = statistics.median(seconds(cycle) for _ in range(steps)) / model.stride
    rate = slots / step / min(slots, jax.local_device_count())
    print(f"| {slots} | {1e3 * step:.2f} | {rate:.0f} | {rate / model.fps:.1f} | {pool.bytes_per_stream / 1e6:.2f} |")


def measure_file(model: pv.Model, path: Path, rounds: int) -> None:
    frames = list(iterate_frames(path, model.preprocessing))

    def decode() -> None:
        for _ in iterate_frames(path, model.preprocessing):
            pass

    def infer() -> None:
        carry = model.init_carry()
        for frame in frames:
            carry, out = model.step(carry, frame[None])
            np.asarray(out.scores)

    def stream() -> float:
        runner = StreamRunner(model, [path], StreamOptions(mode="monitor"))
        return seconds(lambda: list(runner))

    cores = sorted(os.sched_getaffinity(0))
    halves = cores[: len(cores) // 2], cores[len(cores) // 2 :]

    def alone(work: Callable[[], None], allowed: list[int]) -> float:
        confine(allowed)
        taken = seconds(work)
        confine(cores)
        return taken

    timings = [
        (alone(decode, cores), alone(infer, cores), alone(decode, halves[0]), alone(infer, halves[1]), stream())
        for _ in range(rounds + 1)
    ]
    *rates, both = len(frames) / np.median(timings[1:], 0)
    print(f"\n{path.name}: file to predictions runs at {both:.0f} sampled frames a second.")
    for where, (decoding, inference) in {"all cores": rates[:2], "its half of the cores": rates[2:]}.items():
        share = both / min(decoding, inference)
        print(f"  Each alone on {where}: decoding {decoding:.0f}, model {inference:.0f}; {share:.0%} of the slower.")


def confine(cores: list[int]) -> None:
    """Moves every thread of this process to the given cores."""
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), cores)


def generate_video(path: Path, frames: int, height: int = 360) -> Path:
    """A panning texture at 16:9 and 30 fps."""
    texture = (
        np.random.default_rng(0).integers(0, 256, (height // 8, height * 2 // 9, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    )
    write_video(path, (np.roll(texture, 3 * frame, 1) for frame in range(frames)), 30)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", help="a model folder (default: X3D-M with random weights)")
    parser.add_argument("--slots", type=int, nargs="+", default=[1, 4, 16])
    parser.add_argument("--steps", type=int, default=30, help="predictions timed for each pool")
    parser.add_argument("--video", type=Path, help="a file to stream (default: generated H.264)")
    parser.add_argument("--heights", type=int, nargs="+", default=[360, 1080], help="of the generated files")
    parser.add_argument("--frames", type=int, default=600, help="the length of the generated file")
    parser.add_argument("--rounds", type=int, default=3, help="passes over the file")
    flags = parser.parse_args()
    model = monitoring_model(flags.model)
    print(f"{jax.local_device_count()} x {jax.local_devices()[0].device_kind}, {model.compute_dtype}\n")
    print(f"| Slots | ms per step | Frames/s per device | Streams per device at {model.fps:g} fps | MB per stream |")
    print("|---|---|---|---|---|")
    for slots in flags.slots:
        measure_pool(model, slots, flags.steps)
    with tempfile.TemporaryDirectory() as folder:
        generated = (generate_video(Path(folder, f"{h}p.mp4"), flags.frames, h) for h in flags.heights)
        for path in [flags.video] if flags.video else generated:
            measure_file(model, path, flags.rounds)


if __name__ == "__main__":
    main()
