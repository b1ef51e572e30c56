"""The invariants of `step`: it equals `clip`, is causal, and keeps streams apart."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tiny import model_of, noise, tiny_model

import praviC_jax as pv
from praviC_jax.layers import AvgPool, Conv, MaxPool, SqueezeExcitation


class RandomBlock(nn.Module):
    seed: int

    @nn.compact
    def __call__(self, x):
        rng = np.random.default_rng(self.seed)

        def draw(*highs):
            return tuple(int(rng.integers(1, high + 1)) for high in highs)

        stride = draw(3, 2, 2)
        y = nn.relu(Conv(4, (*draw(3), 1, 3), dilation=draw(2, 1, 1), norm=True)(x))
        y = Conv(4, (*draw(4), 3, 1), stride, dilation=draw(3, 2, 1), groups=int(rng.choice([1, 2, 4])), bias=True)(y)
        y = Conv(4, (*draw(3), 1, 1), dilation=draw(2, 1, 1), groups=4)(SqueezeExcitation(2)(y))
        return y + Conv(4)((MaxPool, AvgPool)[rng.integers(2)]((*draw(3), 1, 1), stride)(x))


class RandomNetwork(pv.ConvNetwork):
    seed: int = 0

    def setup(self):
        self.blocks = [RandomBlock(2 * self.seed), nn.tanh, RandomBlock(2 * self.seed + 1)]
        self.head = nn.Dense(self.classes)


def assert_same(actual, expected):
    for name, a, b in zip(pv.Output._fields, actual, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=2e-5, err_msg=name)


def stack(outputs):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *outputs)


@pytest.fixture(scope="module", params=["x3d", "strided"])
def model(request):
    return tiny_model(request.param, score="sigmoid", threshold=0.6)


def test_scan_loop_chunks_and_clip_agree(model):
    """Atze00/MoViNet-pytorch#24: frames fed singly, in threes or all at once give the same output."""
    video = noise(12, 2)
    whole = model.clip(video)
    assert np.ptp(whole.logits, axis=0).max() > 0.01
    assert np.flatnonzero(whole.fresh[:, 0]).tolist() == list(range(0, 12, model.stride))
    assert_same(jax.lax.scan(model.step, model.init_carry(2), video)[1], whole)

    carry, singly = model.init_carry(2), []
    for frames in video:
        carry, out = model.step(carry, frames)
        singly.append(out)
    assert_same(stack(singly), whole)

    carry = model.init_carry(2)
    for start in range(0, 12, 3):
        carry, outs = model.scan(carry, video[start : start + 3])
        assert_same(outs, [field[start : start + 3] for field in whole])


def test_a_later_frame_never_changes_an_earlier_output(model):
    video = noise(12, 2)
    before = model.clip(video).logits
    for frame in (1, 4, 8):
        changed = video.copy()
        changed[frame:] = 255 - changed[frame:]
        after = model.clip(changed).logits
        np.testing.assert_array_equal(after[:frame], before[:frame])
        assert np.abs(after[-1] - before[-1]).max() > 1e-3


@pytest.mark.parametrize("seed", range(6))
def test_random_networks_under_random_resets_and_pauses_equal_their_clips(seed):
    """LukasHedegaard/continual-inference#63: video A, reset, video B equals a fresh run of B."""
    size, batch, time = 7 + seed, 1 + seed % 3, 40
    model = model_of(RandomNetwork(3, seed=seed), size, seed, threshold=0.5, monitor=seed % 2 == 1, frames=10)
    rng = np.random.default_rng(seed)
    video, resets, active = (
        noise(time, batch, size, seed),
        rng.random((time, batch)) < 0.06,
        rng.random((time, batch)) < 0.8,
    )

    def step(carry, inputs):
        return model.step(carry, inputs[0], reset=inputs[1], active=inputs[2])

    _, outs = jax.lax.scan(step, model.init_carry(batch), (video, resets, active))
    assert not np.any(outs.fresh & ~active)
    for stream in range(batch):
        for life in np.split(np.arange(time), np.flatnonzero(resets[:, stream])):
            seen = life[active[life, stream]]
            padded = np.zeros_like(video[:, :1])
            padded[: len(seen), 0] = video[seen, stream]
            alone = [np.asarray(field)[: len(seen), 0] for field in model.clip(padded)]
            assert_same([np.asarray(field)[seen, stream] for field in outs], alone)


def test_a_loop_may_give_masks_on_some_frames_only(model):
    video, carry, logits = noise(12, 2), model.init_carry(2), []
    for number, frames in enumerate(video):
        if number in (1, 7):
            carry, _ = model.step(carry, 255 - frames, active=[False, False])
        carry, out = model.step(carry, frames, reset=[False, True] if number == 4 else None)
        logits.append(out.logits)
    np.testing.assert_allclose(np.stack(logits)[:, 0], model.clip(video).logits[:, 0], atol=2e-5)
    np.testing.assert_allclose(np.stack(logits)[4:, 1], model.clip(np.roll(video, -4, 0)).logits[:8, 1], atol=2e-5)


def test_a_stream_reset_while_paused_is_blank_and_a_paused_one_is_untouched(model):
    video = noise(3, 2)
    carry, _ = model.scan(model.init_carry(2), video)
    after, out = model.step(carry, video[0], reset=[True, False], active=[False, False])
    assert not out.fresh.any() and not out.scores[0].any() and out.exit_frame[0] == -1
    np.testing.assert_array_equal(out.scores[1], carry.verdict.output.scores[1])
    jax.tree.map(np.testing.assert_array_equal, after.state, carry.state)
    assert after.count.tolist() == [0, 3]


def test_a_reset_clears_a_poisoned_state(model):
    video = noise(3, 2)
    clean = model.init_carry(2)
    poisoned = clean._replace(state=jax.tree.map(lambda leaf: leaf + jnp.nan, clean.state))
    assert_same(model.scan(poisoned, video)[1], model.scan(clean, video)[1])


def test_the_sliding_head_forgets_and_the_running_mean_does_not():
    model = tiny_model(frames=4)
    video = noise(24, 2)
    video[8:, 1] = video[8:, 0]
    sliding, running = (m.clip(video).logits[-1] for m in (model.replace(monitor=True), model))
    np.testing.assert_allclose(sliding[0], sliding[1], atol=1e-5)
    assert np.abs(running[0] - running[1]).max() > 1e-3


def test_deep_stages_do_not_run_between_predictions():
    runs = []

    def spy(x):
        jax.debug.callback(lambda _: runs.append(1), x)
        return x

    class Spied(pv.ConvNetwork):
        def setup(self):
            self.blocks = [MaxPool(3, 2, 1), MaxPool(3, 2, 1), spy]
            self.head = nn.Dense(self.classes)

    model = model_of(Spied(2))
    carry = model.init_carry(1)
    jax.effects_barrier()
    runs.clear()
    jax.block_until_ready(model.scan(carry, noise(9, 1)))
    jax.effects_barrier()
    assert len(runs) == 3


def test_a_network_may_have_a_scalar_parameter():
    class Gain(nn.Module):
        @nn.compact
        def __call__(self, x):
            return Conv(4, 3, bias=True)(x) * self.param("scale", nn.initializers.ones, ())

    class Gained(pv.ConvNetwork):
        def setup(self):
            self.blocks = [Gain()]
            self.head = nn.Dense(self.classes)

    model, video = model_of(Gained(2)), noise(3, 1)
    expected = model.network.predict(model.variables, model.normalise(video), None)
    np.testing.assert_allclose(model.scan(model.init_carry(1), video)[1].logits, expected, atol=2e-5)
