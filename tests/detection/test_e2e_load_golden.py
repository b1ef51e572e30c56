"""E2E-LOAD against the outputs of its authors' code."""

import functools
import math
from pathlib import Path

import golden
import jax
import numpy as np
import pytest
from detection import quick_jit

from praviC_jax.model import Model
from praviC_jax.networks.e2e_load import E2ELoad
from praviC_jax.video.preprocessing import Preprocessing
from weights_import import e2e_load as importer


def load(name):
    case, state, outputs = golden.load(Path(golden.__file__).with_name(f"e2eload_{name}.npz"))
    description, variables = importer.convert(
        state, chunk_length=case["chunk_length"], chunk_frames=tuple(case["chunk_offsets"])
    )
    del description["name"]
    assert importer.frame_size(state) == case["size"]
    video = golden.video(case["seed"], case["frames"], case["size"])
    return case, E2ELoad(**description), variables, video, outputs


small = functools.cache(lambda: load("small"))


def window_logits(case, network, variables, video, jit=jax.jit):
    video = (video.astype(np.float32) / 255 - case["mean"]) / case["std"]
    frames, history = np.array(case["chunk_frames"]), case["window"]["history"]
    inputs = (
        video[frames[case["window"]["chunks"]]],
        video[frames[[chunk or 0 for chunk in history]]],
        np.array([chunk is not None for chunk in history]),
    )
    return jit(network.windowed)(variables, *(x[None] for x in inputs))[0]


def shapes(tree):
    return jax.tree.map(lambda leaf: leaf.shape, tree)


@pytest.mark.parametrize(("fusion", "output"), [(True, "window"), (False, "window_no_history")])
def test_small_window(fusion, output):
    case, network, variables, video, outputs = small()
    logits = window_logits(case, network.clone(fusion=fusion), variables, video, quick_jit.jit)
    np.testing.assert_allclose(logits, outputs[output], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("fusion", "output"), [(True, "stream"), (False, "stream_no_history")])
def test_small_stream(fusion, output):
    case, network, variables, video, outputs = small()
    model = Model(
        variables, network.clone(fusion=fusion), Preprocessing(size=96), tuple(map(str, range(22))), dtype="float32"
    )
    out = quick_jit.jit(lambda model, video: jax.lax.scan(model.step, model.init_carry(), video)[1])(
        model, video[:, None]
    )
    assert np.flatnonzero(out.fresh).tolist() == list(range(5, len(video), 6))
    np.testing.assert_allclose(out.logits[5::6, 0], outputs[output], rtol=0, atol=1e-4)


def test_history_chunks():
    case, network, *_ = small()
    expected = [[-1 if chunk is None else chunk for chunk in row] for row in case["stream"]["history"]]
    assert np.maximum(network.history_chunks(np.arange(48)), -1).tolist() == expected
    assert network.history_chunks(47).tolist() == expected[47]


def test_full_window_and_parameter_count():
    case, network, variables, video, outputs = load("full")
    assert network == E2ELoad(chunk_length=3, chunk_frames=(0, 1, 2))
    fresh = E2ELoad().outline(224)
    assert shapes(fresh) == shapes(variables)
    assert sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(fresh)) == 53_482_678
    np.testing.assert_allclose(window_logits(case, network, variables, video), outputs["window"], rtol=0, atol=1e-4)
