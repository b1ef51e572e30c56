"""The step as `jax.export` artefacts, which run with JAX alone: they take and give only lists, dicts and arrays."""

import json
import os
from pathlib import Path

import jax
import jax.export
import numpy as np

from praviC_jax.errors import require
from praviC_jax.files import replace_folder
from praviC_jax.model import Model
from praviC_jax.shapes import Array

FORMAT_VERSION = 1
PLATFORMS = ("cpu", "cuda", "tpu")

_FILES = ("export.json", "init.jax", "step.jax")


def export(model: Model, path: str | os.PathLike, *, batch: int = 1, overwrite: bool = False) -> None:
    """Writes a folder of three files. `overwrite` allows it to replace another export, and nothing else.

    `init.jax` is `init() -> carry`. `step.jax` is `step(carry, frames, reset, active) -> (carry, outputs)`, with the
    weights and normalisation inside. `export.json` holds the class names and how to prepare frames.
    """
    folder = Path(path)
    if folder.exists():
        require(
            folder.is_dir() and all(file.name in _FILES for file in folder.iterdir()),
            f"{folder} holds something other than an export. Choose another place.",
        )
        require(overwrite or not any(folder.iterdir()), f"{folder} already holds an export. Pass --overwrite.")
    prepared = model.prepared
    carry, structure = jax.tree.flatten(jax.eval_shape(lambda: model.init_carry(batch)))

    def init() -> list[Array]:
        return jax.tree.leaves(prepared.start(batch))

    def step(carry: list[Array], frames: Array, reset: Array, active: Array) -> tuple[list[Array], dict[str, Array]]:
        new, output = prepared.step(jax.tree.unflatten(structure, carry), frames, reset, active)
        return jax.tree.leaves(new), output._asdict()

    frames = jax.ShapeDtypeStruct((batch, model.size, model.size, 3), np.uint8)
    mask = jax.ShapeDtypeStruct((batch,), bool)
    facts = {
        "format_version": FORMAT_VERSION,
        "jax_version": jax.__version__,
        "mode": "once" if model.rule.latch else "monitor",
        "batch": batch,
        "dtype": model.compute_dtype,
        **{name: getattr(model, name) for name in ("size", "fps", "stride", "score", "threshold", "saw_background")},
        # The channel order, mean and deviation are left out: the step applies them.
        **{name: getattr(model.preprocessing, name) for name in ("resize", "antialias", "mask")},
        "classes": model.classes,
    }
    with replace_folder(folder) as partial:
        for name, function, arguments in (("init", init, ()), ("step", step, (carry, frames, mask, mask))):
            exported = jax.export.export(jax.jit(function), platforms=PLATFORMS)(*arguments)
            (partial / f"{name}.jax").write_bytes(exported.serialize())
        (partial / "export.json").write_text(json.dumps(facts, indent=2) + "\n", encoding="utf-8")
