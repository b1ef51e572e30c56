"""Streaming video models that decide early.

model = pv.load("runs/demo/model")
carry, out = model.step(model.init_carry(batch=1), frames)
"""

import importlib
from typing import Any

# Imported on first use, so that each program pays only for the parts that it needs.
_EXPORTS = {
    "Carry": "model",
    "ConvNetwork": "networks.conv_network",
    "InputError": "errors",
    "Model": "model",
    "Output": "early_exit.decision",
    "Preprocessing": "video.preprocessing",
    "StreamPool": "serving.pool",
    "layers": "layers",
    "load": "model_folder",
    "read_video": "video.read",
    "save": "model_folder",
}

__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_EXPORTS[name]}")
    return module if name == _EXPORTS[name] else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
