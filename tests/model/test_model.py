"""`Model` as a JAX citizen, and its errors."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tiny import noise, tiny_model

import praviC_jax as pv


@pytest.fixture(scope="module")
def model():
    return tiny_model("strided")


def test_a_second_scan_does_not_compile(model, caplog):
    video = noise(5, 1)
    carry = model.init_carry(1)
    with jax.log_compiles():
        jax.lax.scan(model.step, carry, video)
        assert "Compiling" in caplog.text
        caplog.clear()
        jax.lax.scan(model.step, carry, video)
    assert "Compiling" not in caplog.text


def test_step_keeps_its_arguments_and_the_carry_keeps_its_shape(model):
    carry, frames = model.init_carry(2), noise(1, 2)[0]
    (first, once), (_, twice) = model.step(carry, frames), model.step(carry, frames)
    np.testing.assert_array_equal(once.logits, twice.logits)
    assert jax.tree.map(jax.typeof, first) == jax.tree.map(jax.typeof, carry)


def test_past_inputs_move_on_uncopied_and_frames_placed_on_a_device_compile_no_more_for_it(caplog):
    model, video, device = tiny_model(), noise(7, 2), jax.devices()[-1]
    carries, logits = [model.init_carry(2)], []
    for number, frames in enumerate(video):
        with jax.log_compiles(number >= 2):
            carry, out = model.step(carries[-1], jax.device_put(frames, device))
        carries.append(carry)
        logits.append(out.logits)
    assert "Compiling" not in caplog.text
    before, after = ({id(leaf) for leaf in jax.tree.leaves(carry)} for carry in carries[-2:])
    assert len(before & after) == 3  # Of the stem's four past inputs.
    np.testing.assert_allclose(np.stack(logits), model.clip(video).logits, atol=1e-5)


def test_a_carry_from_numpy_may_be_overwritten_after_the_step():
    model, video = tiny_model(), noise(8, 2)
    stored = jax.tree.map(np.array, model.scan(model.init_carry(2), video[:5])[0])
    carry, _ = jax.block_until_ready(model.step(stored, video[5]))
    jax.tree.map(lambda leaf: leaf.fill(0), stored)
    np.testing.assert_allclose(model.scan(carry, video[6:])[1].logits, model.clip(video).logits[6:], atol=1e-5)


@pytest.mark.parametrize("kind", ["x3d", "strided"])
def test_jit_vmap_and_grad(kind):
    model, video = tiny_model(kind), noise(5, 2)
    # The first use is inside a trace, which must leave no tracer behind.
    closed_over = jax.jit(lambda frames: model.step(model.init_carry(2), frames)[1].logits)(video[0])
    expected = model.clip(video).logits
    np.testing.assert_allclose(closed_over, expected[0], atol=1e-5)

    def last_logits(model, video):
        return jax.lax.scan(model.step, model.init_carry(video.shape[1]), video)[1].logits[-1]

    mapped = jax.jit(jax.vmap(last_logits, (None, 1)))(model, video[:, :, None])
    np.testing.assert_allclose(mapped[:, 0], expected[-1], atol=1e-5)

    streamed = jax.jit(jax.grad(lambda m: jnp.sin(last_logits(m, video)).sum()))(model)
    parallel = jax.jit(jax.grad(lambda m: jnp.sin(m.clip(video).logits[-1]).sum()))(model)
    for a, b in zip(jax.tree.leaves(streamed), jax.tree.leaves(parallel), strict=True):
        assert np.abs(a).max() > 0
        np.testing.assert_allclose(a, b, atol=1e-4)


@pytest.mark.parametrize("kind", ["x3d", "strided"])
def test_bfloat16_stays_close_to_float32(kind):
    model, video = tiny_model(kind), noise(6, 2)
    reduced = model.replace(dtype="bfloat16")
    logits = reduced.scan(reduced.init_carry(2), video)[1].logits
    assert logits.dtype == np.float32
    assert 0 < np.abs(logits - model.clip(video).logits).max() < 0.1


@pytest.mark.parametrize(
    "frames", [np.zeros((1, 16, 16, 3)), np.zeros((16, 16, 3), np.uint8), np.zeros((2, 16, 16, 3), np.uint8), [0]]
)
def test_wrong_frames_name_the_expected_ones(model, frames):
    with pytest.raises(pv.InputError, match=r"uint8 RGB of shape \[batch=1, 16, 16, 3\]"):
        model.step(model.init_carry(1), frames)


def test_a_wrong_mask_and_an_empty_clip_are_refused(model):
    with pytest.raises(pv.InputError, match=r"reset must be bool of shape \[batch=1\]"):
        model.step(model.init_carry(1), noise(1, 1)[0], reset=[1])
    with pytest.raises(pv.InputError, match=r"\[time, batch, 16, 16, 3\]"):
        model.clip(noise(0, 1))


def test_an_offline_model_answers_at_the_last_frame_and_cannot_stream():
    offline = tiny_model().with_temporal("offline")
    assert offline.clip(noise(4, 1)).fresh[:, 0].tolist() == [False, False, False, True]
    with pytest.raises(pv.InputError, match="cannot stream"):
        offline.init_carry(1)
    assert offline.replace(threshold=0.5).with_temporal("causal").threshold is None


def test_inference_needs_only_jax_flax_orbax_and_einops(tmp_path):
    pv.save(tiny_model(), tmp_path / "model")
    absent = "torch optax grain av cv2 matplotlib sklearn ml_collections jaxtyping tqdm tensorflow_datasets filelock"
    program = f"""
import sys
sys.modules.update(dict.fromkeys({absent.split()}))
import numpy as np, praviC_jax as pv
model = pv.load(sys.argv[1])
print(model.step(model.init_carry(1), np.zeros((1, 16, 16, 3), np.uint8))[1].fresh)
"""
    result = subprocess.run([sys.executable, "-c", program, tmp_path / "model"], capture_output=True, text=True)
    assert result.stdout == "[ True]\n", result.stderr
