import csv

import jax
import numpy as np
import pytest

from praviC_jax.datasets.clips import Clip
from praviC_jax.evaluation.predictions import Predictions, digest
from praviC_jax.model import Model
from praviC_jax.networks.x3d import X3D
from praviC_jax.video.preprocessing import Preprocessing

LENGTHS = (6, 3, 6, 1, 5, 6, 4)

_digest = jax.jit(digest, static_argnums=3)


@pytest.fixture(scope="session")
def from_logits():
    """Makes `Predictions` from logits of shape [clips, steps, classes]."""

    def make(logits, labels, *, lengths=None, stride=1, score="sigmoid", classes=None):
        logits, labels = np.float32(logits), np.int32(labels)
        count, steps, width = logits.shape
        lengths = np.full(count, (steps - 1) * stride + 1) if lengths is None else np.array(lengths)
        real = np.arange(steps)[:, None] * stride < lengths
        digested = jax.device_get(_digest(logits.swapaxes(0, 1), real, labels, score))
        classes = classes or tuple(f"class {i}" for i in range(width))
        clips = [Clip(f"{i}.mp4", "background" if label < 0 else classes[label]) for i, label in enumerate(labels)]
        return Predictions(clips, labels, lengths, digested, classes, 10.0, stride)

    return make


@pytest.fixture(scope="session")
def model():
    """A tiny X3D with random weights that are large enough for its answers to depend on the video."""
    network = X3D(classes=3, width=0.5, depth=1, stages=(1,), hidden=16)
    rng = np.random.default_rng(3)

    def draw(path, leaf):
        if path[-1].key in ("var", "scale"):
            return np.ones(leaf.shape, np.float32)
        spread = np.sqrt(2 / np.prod(leaf.shape[:-1])) if leaf.ndim > 1 else 0.05
        return np.float32(spread * rng.standard_normal(leaf.shape))

    variables = jax.tree.map_with_path(draw, network.outline(16))
    return Model(variables, network, Preprocessing(size=16, fps=10), ("a", "b", "c"), "sigmoid", 0.5, frames=6)


@pytest.fixture(scope="session")
def videos():
    rng = np.random.default_rng(0)
    return [
        np.uint8(rng.integers(0, 200, (length, 1, 1, 3)) + rng.integers(0, 56, (length, 16, 16, 3)))
        for length in LENGTHS
    ]


@pytest.fixture(scope="session")
def manifest(videos, tmp_path_factory):
    """A test split of `videos`, with an empty file among them."""
    folder = tmp_path_factory.mktemp("data")
    rows = [(f"{i}.npy", "abc"[i % 3], "test") for i in range(len(videos))]
    for (name, _, _), video in zip(rows, videos, strict=True):
        np.save(folder / name, video)
    (folder / "empty.mp4").touch()
    rows.insert(3, ("empty.mp4", "a", "test"))
    with (folder / "clips.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "split"), *rows])
    return folder / "clips.csv"
