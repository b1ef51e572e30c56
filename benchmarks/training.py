"""One update of X3D-M, with batch statistics and AdamW, beside pytorchvideo's X3D in channels-last PyTorch.

python -m benchmarks.training [--batch=4] [--frames=13] [--size=112]
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import optax
import torch

from benchmarks.peers.states import CLASSES, our_model, seeded_state
from benchmarks.peers.torch_models import clip_model, normalise
from benchmarks.timing import header, interleave, random_video, row, torch_device, typical
from praviC_jax.memory import keep_freed_memory
from praviC_jax.training.objectives import EarlyExit
from praviC_jax.training.step import Stepper, TrainState, unreplicate
from weights_import.checkpoint import State


def our_update(state: State, video: np.ndarray) -> Callable[[], None]:
    clips, frames, size = video.shape[:3]
    model, optimiser = our_model("x3d_m", state, size=size), optax.adamw(1e-4)
    params, stats = model.variables["params"], model.variables["batch_stats"]
    objective = EarlyExit(model.replace(variables=None), frames, "softmax")
    stepper = Stepper(TrainState(params, stats, optimiser.init(params)), objective, optimiser, seed=0)
    labels = np.arange(clips, dtype=np.int32) % CLASSES
    batch = {"video": video, "length": np.full(clips, frames, np.int32), "label": labels}

    def update() -> None:
        assert unreplicate(stepper(batch, 0, 0.0))["finite"]

    return update


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"batch": 4, "frames": 13, "size": 112, "rounds": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    flags = parser.parse_args()
    keep_freed_memory()  # As `train` does. PyTorch gains from it too.
    state, device = seeded_state("x3d_m"), torch_device()
    video = random_video(flags.batch, flags.frames, flags.size)
    labels = np.arange(flags.batch, dtype=np.int32) % CLASSES

    ours = our_update(state, video)
    network = clip_model("x3d_m", state).train().to(device, memory_format=torch.channels_last_3d)
    adamw = torch.optim.AdamW(network.parameters(), 1e-4, fused=True)

    def theirs() -> None:
        clips = normalise(video.reshape(-1, *video.shape[2:]), device).unflatten(0, video.shape[:2]).transpose(1, 2)
        with torch.autocast(device, torch.bfloat16, enabled=device != "cpu"):
            logits = network(clips.contiguous(memory_format=torch.channels_last_3d))
        loss = torch.nn.functional.cross_entropy(logits, torch.as_tensor(labels, device=device).long())
        adamw.zero_grad()
        loss.backward()
        adamw.step()
        assert loss.isfinite()

    start = time.perf_counter()
    ours()
    compiling = time.perf_counter() - start
    interleave(sides := {"ours": ours, "theirs": theirs}, 1)
    us, them = map(typical, interleave(sides, flags.rounds).values())
    header("A training step", ["Clips", "Frames", "Pixels", "Ours, ms", "PyTorch, ms", "Time over ours", "Compile, s"])
    row(flags.batch, flags.frames, flags.size, us, them, them / us, compiling)


if __name__ == "__main__":
    main()
