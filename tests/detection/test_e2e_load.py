"""E2E-LOAD's passes against each other, on a tiny network whose sizes divide nothing evenly."""

import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from detection.quick_jit import jit

from praviC_jax.errors import InputError
from praviC_jax.networks.catalogue import build_network
from praviC_jax.networks.e2e_load import E2ELoad

SIZE, CHUNKS, SPAN = 10, 12, 3
TINY = E2ELoad(
    classes=3,
    chunk_length=2,
    chunk_frames=(0, 1),
    width=8,
    kv_stride=2,
    buffer_strides=(1,),
    short_strides=(1, 2, 1),
    long_strides=(2,),
    long_time_strides=(2,),
    short_chunks=SPAN,
    long_chunks=4,
    history_stride=2,
    fusion_after=0,
)
VIDEO = np.random.default_rng(0).standard_normal((2 * CHUNKS + 1, 3, SIZE, SIZE, 3), np.float32)


def weights(network):
    """Large enough that every part moves the logits."""
    rng = np.random.default_rng(1)

    def draw(path, leaf):
        mean = path[-1].key in ("scale", "gamma_1", "gamma_2")
        deviation = np.prod(leaf.shape[:-1]) ** -0.5 if leaf.ndim > 1 else 0.1
        return rng.normal(mean, deviation, leaf.shape).astype(np.float32)

    return jax.tree.map_with_path(draw, network.outline(SIZE))


VARIABLES = weights(TINY)


@functools.cache
def predictor(network):
    return jit(lambda variables, video: network.predict(variables, video, None))


def predict(network=TINY, video=VIDEO, variables=VARIABLES):
    return np.asarray(predictor(network)(variables, video))


def window_inputs(network, last):
    chunks = VIDEO[:-1].reshape(CHUNKS, 2, *VIDEO.shape[1:]).transpose(2, 0, 1, 3, 4, 5)
    history = network.history_chunks(np.full(3, last))
    return chunks[:, last + 1 - SPAN : last + 1], chunks[:, history[0].clip(0)], history >= 0


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4, equal_nan=False)


@pytest.mark.parametrize("network", [TINY, TINY.clone(efficient=False)], ids=["cached", "recomputed"])
def test_streams_that_pause_and_restart_equal_their_solo_runs(network):
    """facebookresearch/SlowFast#341 and LukasHedegaard/continual-inference#63, from a state full of NaN."""
    variables, solo = network.prepare(VARIABLES, SIZE, jnp.float32), predict(network)
    state = jax.tree.map(lambda leaf: np.full(leaf.shape, np.nan), network.start(variables, 3, SIZE, jnp.float32, None))
    advance, rng = jit(network.advance), np.random.default_rng(2)
    count, streams, checked = np.zeros(3, np.int32), np.arange(3), set()
    for _ in range(120):
        count[(count == len(VIDEO)) | (rng.random(3) < 0.02)] = 0
        active = rng.random(3) < 0.7
        frames = np.where(active[:, None, None, None], VIDEO[count, streams], np.nan)
        before = state
        state, logits = jax.device_get(advance(variables, state, frames, count.copy(), active))
        for old, new in zip(jax.tree.leaves(before), jax.tree.leaves(state), strict=True):
            np.testing.assert_array_equal(new[~active], old[~active])
        due = active & (count % 2 == 1)
        close(logits[due], solo[count[due] // 2, streams[due]])
        checked |= set(count[due] // 2)
        count += active
    assert checked == set(range(CHUNKS))


def test_later_frames_change_nothing():
    changed = VIDEO.copy()
    changed[15:] *= -1
    difference = np.abs(predict(video=changed) - predict()).max(axis=(1, 2))
    assert not difference[:7].any() and difference[7:].all()


def test_recomputing_equals_the_training_pass():
    recomputed, windowed = predict(TINY.clone(efficient=False)), jit(TINY.windowed)
    close(windowed(VARIABLES, *window_inputs(TINY, SPAN - 1)).swapaxes(0, 1), recomputed[:SPAN])
    for last in range(SPAN, CHUNKS):
        close(windowed(VARIABLES, *window_inputs(TINY, last))[:, -1], recomputed[last])
    close(predict()[:SPAN], recomputed[:SPAN])
    assert np.abs(predict() - recomputed)[SPAN:].max() > 1e-2


def test_uncompressed_history_of_another_length_fused_last():
    """With one short-term block nothing cached goes stale, so streaming equals the training pass throughout."""
    network = TINY.clone(compression=False, short_strides=(1,), stream_long_chunks=3)
    variables, longer = weights(network), network.clone(long_chunks=3)
    assert "long_0" not in variables["params"]
    close(
        predict(network, variables=variables)[-1],
        jit(longer.windowed)(variables, *window_inputs(longer, CHUNKS - 1))[:, -1],
    )


def test_history_reaches_beyond_the_window():
    changed = VIDEO.copy()
    changed[8:10] *= -1  # Chunk 4 is out of reach of three blocks of three chunks by chunk 11.
    assert np.abs(predict(video=changed) - predict())[11].max() > 1e-3


def test_shapes_and_dtypes_at_other_lengths():
    network = TINY.clone(stream_long_chunks=16)
    for frames in 1, 5:
        logits = jax.eval_shape(
            functools.partial(network.predict, window=None), VARIABLES, VIDEO[:frames].astype(jnp.bfloat16)
        )
        assert (logits.shape, logits.dtype) == ((frames // 2, 3, 3), jnp.float32)
    state = jax.eval_shape(lambda: network.start(network.prepare(VARIABLES, SIZE, "bfloat16"), 5, SIZE, "bfloat16", 1))
    assert {(leaf.shape[0], leaf.dtype.name) for leaf in jax.tree.leaves(state)} == {(5, "bfloat16")}


def test_a_clips_noise_follows_its_key_and_not_its_row():
    network = TINY.clone(short_strides=(1,), compression=False, drop_path=0.5)
    inputs = (*window_inputs(network, CHUNKS - 1), jax.random.split(jax.random.key(0), 3))
    windowed, order = functools.partial(jit(network.windowed), weights(network)), np.array([2, 0, 1])
    close(windowed(*(x[order] for x in inputs)), windowed(*inputs)[order])
    assert (windowed(*inputs[:-1], inputs[-1][order]) != windowed(*inputs)).any((1, 2)).all()


def test_training_pass():
    network = TINY.clone(short_strides=(1,))
    variables, (window, history, real) = weights(network), window_inputs(network, CHUNKS - 1)

    def loss(variables, history, key, remat):
        return (network.windowed(variables, window, history, real, jax.random.split(key, 3), remat=remat) ** 2).mean()

    gradient = jit(jax.value_and_grad(functools.partial(loss, remat=True), argnums=(0, 1)))
    # With this key, some clip keeps both the compression's branch and the fusion's.
    value, (to_weights, to_history) = gradient(variables, history, jax.random.key(1))
    close(value, jit(functools.partial(loss, remat=False))(variables, history, jax.random.key(1)))
    assert value != gradient(variables, history, jax.random.key(0))[0]
    assert not to_history.any()
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(to_weights))
    assert all(to_weights["params"][name]["value"]["kernel"].any() for name in ("buffer_0", "long_0", "fuse"))


def test_attention_maps_put_the_newest_chunk_last():
    maps = jax.device_get(jit(TINY.attention_maps)(VARIABLES, VIDEO[:8]))
    assert [block.shape for block in maps] == [(4, 3, 1, SPAN, 2, 2), (4, 3, 2, SPAN, 3, 3), (4, 3, 2, SPAN, 2, 2)]
    for block in maps:
        assert (block.sum(axis=(3, 4, 5)) < 1).all()
        assert block.any(axis=(1, 2, 4, 5)).tolist() == [[0, 0, 1], [0, 1, 1], [1, 1, 1], [1, 1, 1]]


def test_description_survives_json():
    assert build_network(json.loads(json.dumps(TINY.describe()))) == TINY


def test_fresh_weights():
    fusion = TINY.initialise(jax.random.key(0), SIZE)["params"]["fuse"]
    assert np.std(fusion["expand"]["kernel"]) == pytest.approx(0.02, rel=0.2)
    assert not np.array_equal(fusion["key"]["kernel"], fusion["value"]["kernel"])
    close([fusion["gamma_1"], fusion["norm1"]["scale"], fusion["key"]["bias"]], np.outer([0.5, 1, 0.02], np.ones(8)))


@pytest.mark.parametrize(
    "field",
    [
        {"chunk_length": 5},
        {"width": 0},
        {"short_strides": (3,)},
        {"long_time_strides": (2,)},
        {"fusion_after": 11},
        {"stream_long_chunks": 30},
        {"dropout": 1},
    ],
)
def test_bad_fields_are_named(field):
    with pytest.raises(InputError, match=next(iter(field))):
        E2ELoad(**field)
