"""Streaming without a streaming library: run the clip model on the last 16 frames whenever a prediction is due."""

import collections

import numpy as np
import torch

from benchmarks.peers.states import CLIP_FRAMES, FAMILIES
from benchmarks.peers.torch_models import clip_model, fold_norms, normalise
from weights_import.checkpoint import State


class Rerun:
    """Predicts on the frames that praviC_jax does. Until it has a whole clip, the first frame stands in."""

    def __init__(self, family: str, state: State, batch: int, device: str = "cpu", channels_last: bool = False) -> None:
        self.layout = torch.channels_last_3d if channels_last else torch.contiguous_format
        self.model = fold_norms(clip_model(family, state)).to(device, memory_format=self.layout)
        self.device, self.stride, self.count = device, FAMILIES[family].stride, 0
        self.frames: collections.deque[torch.Tensor] = collections.deque(maxlen=CLIP_FRAMES)

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray) -> np.ndarray | None:
        self.frames.extend([normalise(frames, self.device)] * (1 if self.frames else CLIP_FRAMES))
        self.count += 1
        if (self.count - 1) % self.stride:
            return None
        return self.model(torch.stack(tuple(self.frames), 2).contiguous(memory_format=self.layout)).cpu().numpy()
