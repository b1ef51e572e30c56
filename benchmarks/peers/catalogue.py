"""Each family's peers. A peer comes in several settings, and a benchmark should report the fastest on its machine."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.peers.continual_inference import Continual, ContinualInternals
from benchmarks.peers.rerun import Rerun
from benchmarks.peers.runtimes import CudaGraph, OnnxRuntime, OpenVino
from benchmarks.peers.tuned import TunedStages, TunedX3D

Peer = Callable[[np.ndarray], np.ndarray | None]
Build = Callable[..., Peer]

#: By this frame every peer is past its delay, and has begun to predict.
WARM_UP_FRAMES = 160


def peers(family: str, device: str = "cpu") -> dict[str, dict[str, Build]]:
    """Returns the builders, by peer and then by setting. Each takes `(family, state, batch)`."""
    layouts = {"channels first": False, "channels last": True}
    kinds = {"continual-inference": Continual, "re-run the clip": Rerun}
    if family == "x3d_m":
        kinds["continual-inference internals"] = ContinualInternals
    found: dict[str, dict[str, Build]] = {
        name: {layout: partial(kind, device=device, channels_last=last) for layout, last in layouts.items()}
        for name, kind in kinds.items()
    }
    runtimes = {"ONNX Runtime": OnnxRuntime, "OpenVINO": OpenVino} if device == "cpu" else {"CUDA graph": CudaGraph}
    if family == "x3d_m":
        found["tuned"] = {
            f"{runtime}, keeping {history}": partial(TunedX3D, runtime=kind, device=device, history=history)
            for runtime, kind in runtimes.items()
            for history in ("sums", "inputs")
        }
    elif device == "cpu":
        found["tuned"] = {runtime: partial(TunedStages, runtime=kind) for runtime, kind in runtimes.items()}
    return found
