"""`model.step` from a Python loop, beside each peer in its fastest setting, at the published frame sizes.

python -m benchmarks.step [FAMILY ...] [--streams 1 8]
"""

import argparse
import time
from collections.abc import Callable

import numpy as np

from benchmarks.peers.catalogue import WARM_UP_FRAMES, Build, peers
from benchmarks.peers.states import FAMILIES, our_model, seeded_state
from benchmarks.timing import Stepping, feeding, header, interleave, random_video, row, torch_device, typical
from weights_import.checkpoint import State

FRAMES_PER_TURN = 16


def fastest(settings: dict[str, Build], family: str, state: State, video: np.ndarray) -> tuple[str, Callable]:
    """Returns a peer's best setting, warmed up until it predicts."""
    sides = {name: feeding(build(family, state, video.shape[1]), video) for name, build in settings.items()}
    for side in sides.values():
        assert any(side() is not None for _ in range(WARM_UP_FRAMES))
    times = interleave(sides, 5, max(8, FAMILIES[family].stride))
    best = min(times, key=lambda name: typical(times[name]))
    return best, sides[best]


def measure(family: str, streams: int, rounds: int, skipped: list[str]) -> None:
    state = seeded_state(family)
    model = our_model(family, state)
    video = random_video(FRAMES_PER_TURN + 1, streams, model.size)
    start = time.perf_counter()
    ours = Stepping(model, streams)
    logits = [ours(video[0])]
    compiling = time.perf_counter() - start
    logits += [ours(frames) for frames in video[1:]]
    error = np.abs(np.stack(logits)[:, :1] - model.replace(dtype="float32").clip(video[:, :1]).logits).max()
    assert error < 1e-3 or model.compute_dtype != "float32", error

    sides = {"praviC_jax": feeding(ours, video)}
    for peer, settings in peers(family, torch_device()).items():
        if peer not in skipped:
            setting, side = fastest(settings, family, state, video)
            sides[f"{peer} ({setting})"] = side
    times = interleave(sides, rounds, FRAMES_PER_TURN)
    megabytes = ours.carry.nbytes / streams / 1e6
    for name, taken in times.items():
        extra = (megabytes, compiling, f"{error:.0e}") if name == "praviC_jax" else ("",) * 3
        ratio = typical(taken) / typical(times["praviC_jax"])
        row(family, streams, name, typical(taken), float(np.percentile(taken, 99)), ratio, *extra)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--streams", type=int, nargs="+", default=[1])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--skip", nargs="*", default=["re-run the clip"], help="peers to leave out")
    flags = parser.parse_args()
    ours = ["MB per stream", "Compile, s", "Error against float32 clip"]
    header(
        "One frame at a time",
        ["Network", "Streams", "Side", "ms per frame", "99th percentile", "Time over ours", *ours],
    )
    for family in flags.families:
        for streams in flags.streams:
            measure(family, streams, flags.rounds, flags.skip)


if __name__ == "__main__":
    main()
