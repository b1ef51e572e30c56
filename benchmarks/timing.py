"""Times several sides in turns, so that a noisy machine is equally unkind to all."""

import itertools
import platform
import time
from collections.abc import Callable, Mapping, Sequence

import jax
import numpy as np

import praviC_jax as pv


def interleave(sides: Mapping[str, Callable[[], object]], rounds: int, calls: int = 1) -> dict[str, np.ndarray]:
    """Returns each side's milliseconds as [rounds, calls]. A side must wait for its own result."""
    times = {name: np.zeros((rounds, calls)) for name in sides}
    for turn in range(rounds):
        for name, side in sides.items():
            time.sleep(0.02)  # The last side's threads may still be spinning.
            for call in range(calls):
                start = time.perf_counter()
                side()
                times[name][turn, call] = 1e3 * (time.perf_counter() - start)
    return times


def typical(times: np.ndarray) -> float:
    """The median over rounds of a round's mean call, which counts a strided network's cheap and dear frames alike."""
    return float(np.median(times.mean(1)))


def feeding(peer: Callable[[np.ndarray], object], video: np.ndarray) -> Callable[[], object]:
    frames = itertools.cycle(video)
    return lambda: peer(next(frames))


class Stepping:
    """`model.step` in a Python loop, with the peers' interface: frames from the host, and logits back on it."""

    def __init__(self, model: pv.Model, batch: int) -> None:
        self.model, self.carry = model, model.init_carry(batch)

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        self.carry, out = self.model.step(self.carry, frames)
        return np.asarray(out.logits)


def random_video(frames: int, batch: int, size: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (frames, batch, size, size, 3), np.uint8)


def torch_device() -> str:
    return "cuda" if jax.default_backend() == "gpu" else "cpu"


def header(title: str, columns: Sequence[str]) -> None:
    print(f"\n## {title}\n\njax {jax.__version__}, {platform.machine()}, {jax.devices()[0].device_kind}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
