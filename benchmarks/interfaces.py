"""One network through each Python interface, and time against frames seen, as in Fig. 14 of the PrAViC paper.

python -m benchmarks.interfaces [FAMILY ...] [--size=160] [--streams=1]
"""

import argparse

import jax
import numpy as np

import praviC_jax as pv
from benchmarks.peers.states import our_model, seeded_state
from benchmarks.timing import Stepping, header, interleave, random_video, row, typical
from praviC_jax.serving.pool import StreamPool

FRAMES = 32
SEEN = (64, 128, 256, 512)


def compare_interfaces(family: str, model: pv.Model, streams: int, rounds: int) -> None:
    video, carry = random_video(FRAMES, streams, model.size), model.init_carry(streams)
    stepping, pool = Stepping(model, streams), StreamPool(model, streams)
    for stream in range(streams):
        pool.join(stream)
    sides = {
        "`model.step`": lambda: [stepping(frames) for frames in video],
        "`lax.scan`": lambda: jax.block_until_ready(jax.lax.scan(model.step, carry, video)),
        "`model.scan`": lambda: jax.block_until_ready(model.scan(carry, video)),
        "`model.clip`": lambda: jax.block_until_ready(model.clip(video)),
        "`StreamPool`": lambda: [pool.step(dict(enumerate(frames))) for frames in video],
    }
    interleave(sides, 1)
    for name, times in interleave(sides, rounds).items():
        row(family, model.size, streams, name, typical(times) / FRAMES)


def time_against_frames(family: str, model: pv.Model, per_call: int) -> None:
    video, carry = random_video(per_call, 1, model.size), model.init_carry(1)

    def call() -> None:
        nonlocal carry
        carry, _ = jax.block_until_ready(model.scan(carry, video))

    call()
    carry = model.init_carry(1)
    elapsed = np.cumsum(interleave({"": call}, 1, SEEN[-1] // per_call)[""]) / 1e3
    row(family, per_call, *(float(elapsed[frames // per_call - 1]) for frames in SEEN))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", default=["x3d_m", "shufflenet"])
    parser.add_argument("--size", type=int, default=160)
    parser.add_argument("--streams", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    flags = parser.parse_args()
    models = {family: our_model(family, seeded_state(family), size=flags.size) for family in flags.families}
    header("Interfaces", ["Network", "Pixels", "Streams", "Interface", "ms per frame"])
    for family, model in models.items():
        compare_interfaces(family, model, flags.streams, flags.rounds)
    header("Seconds against frames seen", ["Network", "Frames per call", *map(str, SEEN)])
    for per_call in (1, 4, 8):
        time_against_frames(flags.families[0], models[flags.families[0]], per_call)


if __name__ == "__main__":
    main()
