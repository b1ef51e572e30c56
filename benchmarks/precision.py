"""How far bfloat16, the default on accelerators, is from float32: `model.scan` on seeded weights and generated video.

python -m benchmarks.precision [FAMILY ...]
"""

import sys

import jax
import numpy as np

from benchmarks.peers.states import FAMILIES, our_model, seeded_state
from benchmarks.timing import header, row
from tests.golden import golden

FRAMES, STREAMS, SIZE = 17, 4, 64


def main() -> None:
    jax.config.update("jax_default_matmul_precision", "highest")
    video = np.stack([golden.video(seed, FRAMES, SIZE) for seed in range(STREAMS)], 1)
    header("bfloat16 against float32", ["Network", "Logits' RMS error", "Same best class"])
    for family in sys.argv[1:] or FAMILIES:
        model = our_model(family, seeded_state(family), size=SIZE)
        typed = (model.replace(dtype=dtype) for dtype in ("float32", "bfloat16"))
        full, reduced = (jax.device_get(each.scan(each.init_carry(STREAMS), video)[1]) for each in typed)
        error = np.linalg.norm(reduced.logits - full.logits) / np.linalg.norm(full.logits)
        same = (reduced.label == full.label)[full.fresh]
        row(family, f"{error:.1%}", f"{same.sum()} of {len(same)}")


if __name__ == "__main__":
    main()
