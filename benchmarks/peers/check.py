"""Checks that every peer computes what it should, on small frames.

    python -m benchmarks.peers.check [FAMILY ...] [--device=cuda]

The tuned peer must equal our `causal` model, and the re-run clip our `offline` one. continual-inference must equal
our `delayed` X3D once both have forgotten their start; for the other networks, the PyTorch clip model's features.
"""

import argparse
import sys
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.peers.catalogue import WARM_UP_FRAMES, peers
from benchmarks.peers.states import CLIP_FRAMES, FAMILIES, our_model, seeded_state
from benchmarks.peers.torch_models import body_and_head, clip_model, normalise
from tests.golden import golden
from weights_import.checkpoint import State

SIZE, BATCH, TOLERANCE = 48, 2, 1e-4


def expected_logits(family: str, state: State, peer: str, video: np.ndarray, predictions: int) -> np.ndarray:
    """Returns what the peer's last prediction, of so many on `video`, should be."""
    if peer == "continual-inference" and family != "x3d_m":
        body, head = body_and_head(family, clip_model(family, state))
        with torch.inference_mode():
            maps = body(torch.stack([normalise(frames, "cpu") for frames in video], 2))[:, :, :predictions]
            return head(maps[:, :, -CLIP_FRAMES // FAMILIES[family].stride :].mean((2, 3, 4), keepdim=True)).numpy()
    temporal = {"tuned": "causal", "re-run the clip": "offline", "continual-inference": "delayed"}[peer]
    model = our_model(family, state, temporal, SIZE).replace(monitor=temporal == "delayed", dtype="float32")
    return np.asarray(model.clip(video[-CLIP_FRAMES:] if model.offline else video).logits[-1])


def errors(family: str, device: str) -> Iterator[tuple[str, float]]:
    state = seeded_state(family)
    whole = np.stack([golden.video(seed, WARM_UP_FRAMES, SIZE) for seed in range(BATCH)], 1)
    for title, settings in peers(family, device).items():
        name = title.removesuffix(" internals")
        # Four strides take the slowest stage of a tuned peer all the way round its rings.
        steps = max(CLIP_FRAMES, 4 * FAMILIES[family].stride) if name == "tuned" else CLIP_FRAMES
        video = whole if name == "continual-inference" else whole[: steps + 1]
        expected = None
        for setting, build in settings.items():
            peer = build(family, state, BATCH, **({"size": SIZE} if name == "tuned" else {}))
            outputs = [logits for frames in video if (logits := peer(frames)) is not None]
            if expected is None:
                expected = expected_logits(family, state, name, video, len(outputs))
            yield f"{title} ({setting})", float(np.abs(outputs[-1] - expected).max())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--device", default="cpu")
    flags = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False
    failed = False
    for family in flags.families:
        for peer, error in errors(family, flags.device):
            failed |= not error <= TOLERANCE
            print(f"{family:14} {peer:45} {error:.1e} {'ok' if error <= TOLERANCE else 'WRONG'}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
