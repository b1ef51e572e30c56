"""What the input pipeline costs `eval` and `train`: each beside decoding alone and the model alone, in clips a second.

python -m benchmarks.commands [FAMILY] [--size=112] [--batch=4]
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import jax
import numpy as np
import optax

from benchmarks.peers.states import our_model, seeded_state
from benchmarks.pool import generate_video
from benchmarks.timing import header, interleave, row, typical
from praviC_jax.datasets.clips import Clip
from praviC_jax.datasets.options import DataOptions
from praviC_jax.datasets.pipeline import Unreadable, evaluation_batches
from praviC_jax.evaluation.predict import predict
from praviC_jax.memory import keep_freed_memory
from praviC_jax.training.clip_tasks import early_exit_task
from praviC_jax.training.options import TrainOptions
from praviC_jax.training.step import Stepper, TrainState, unreplicate

BATCHES = 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("family", nargs="?", default="shufflenet_v2")
    for name, default in {"size": 112, "batch": 4, "frames": 17, "rounds": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    flags = parser.parse_args()
    keep_freed_memory()
    model, count = our_model(flags.family, seeded_state(flags.family), size=flags.size), BATCHES * flags.batch
    # No cache: a real data set does not fit in one.
    data = DataOptions(frames=flags.frames, cache_mb=0, shift=0.1, brightness=0.1)
    header(f"{flags.family}, on 640x360 H.264", ["Work", "Decoding alone", "Model alone", "Together", "Of the slower"])

    def compare(work: str, *sides) -> None:
        interleave(dict(enumerate(sides)), 1)
        rates = [1e3 * count / typical(times) for times in interleave(dict(enumerate(sides)), flags.rounds).values()]
        row(work, *rates, f"{rates[2] / min(rates[:2]):.0%}")

    with tempfile.TemporaryDirectory() as folder:
        path = generate_video(Path(folder, "a.mp4"), round(30 * flags.frames / model.fps))
        clips = [Clip(str(path), model.classes[i % 2]) for i in range(count)]

        def decode() -> list:
            return list(evaluation_batches(clips, np.zeros(count), model.preprocessing, data, batch_size=flags.batch))

        videos = [batch.video.swapaxes(0, 1).copy() for batch in decode()]
        compare(
            "`eval`",
            decode,
            lambda: jax.block_until_ready([model.clip(video) for video in videos]),
            lambda: predict(model, clips, data, flags.batch),
        )

        task = early_exit_task(model, clips, data, TrainOptions(batch_size=flags.batch), Unreadable(clips, 0))
        params, optimiser = task.model.variables["params"], optax.adamw(1e-4)
        state = TrainState(params, task.model.variables["batch_stats"], optimiser.init(params))
        stepper = Stepper(state, task.objective, optimiser, seed=0)

        def load(use=lambda batch: batch) -> list:
            batches = task.batches(0)
            results = [use(batch) for batch in itertools.islice(batches, BATCHES)]
            batches.close()
            return results

        def update(batch: dict) -> dict:
            return unreplicate(stepper(batch, 0, 0.0))

        loaded = load()
        compare("`train`", load, lambda: [update(batch) for batch in loaded], lambda: load(update))


if __name__ == "__main__":
    main()
