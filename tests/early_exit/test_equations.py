import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, log_softmax

from praviC_jax.early_exit.decision import Rule, no_verdict
from praviC_jax.early_exit.loss import LOSSES, per_class_loss, ramp, softmax_loss
from praviC_jax.early_exit.probability import _share_exited, exit_time, normalised_exit_time

FIGURE_2 = jnp.log(jnp.array([0, 0.42, 0.30, 0.60, 0.89]))


def net(scores):
    running = np.maximum.accumulate(scores)
    return 1 - running[:-1].sum() / ((len(scores) - 1) * running[-1])


def test_figure_2():
    assert exit_time(FIGURE_2) == pytest.approx(2.38202, abs=1e-5)
    assert normalised_exit_time(FIGURE_2) == pytest.approx(0.59551, abs=1e-5)
    exits = np.diff(_share_exited(FIGURE_2, True), prepend=0)
    np.testing.assert_allclose(exits * 0.89, [0, 0.42, 0, 0.18, 0.29], atol=1e-6)


def test_padding_does_not_count_and_one_step_has_no_delay():
    assert normalised_exit_time(jnp.append(FIGURE_2, jnp.zeros(3)), jnp.arange(8) < 5) == pytest.approx(
        0.59551, abs=1e-5
    )
    assert normalised_exit_time(FIGURE_2[1:2]) == 0


@pytest.mark.parametrize(("classes", "label"), [(1, 0), (1, -1), (4, 2), (4, -1)])
def test_the_per_class_loss_is_equation_7(classes, label):
    logits = np.random.default_rng(0).normal(size=(7, 1, classes))
    scores = expit(logits[:5, 0])
    expected = sum(
        -np.log(p.max()) + np.log(0.3 + 0.7 * net(p)) if c == label else -np.log(1 - p.max())
        for c, p in enumerate(scores.T)
    )
    loss, _ = jax.jit(per_class_loss)(logits, np.array([label]), np.arange(7)[:, None] < 5, 0.3)
    assert loss[0] == pytest.approx(expected, abs=1e-5)


def test_the_softmax_loss_is_equation_8():
    logits = np.random.default_rng(1).normal(size=(6, 4))
    predicted = np.exp(log_softmax(logits, -1))[:, logits.max(0).argmax()]
    expected = -log_softmax(logits.max(0))[3] + np.log(0.3 + 0.7 * net(predicted))
    loss, _ = jax.jit(softmax_loss)(logits[:, None], np.array([3]), np.ones((6, 1), bool), 0.3)
    assert loss[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", LOSSES)
def test_extreme_logits_and_empty_clips_stay_finite(name):
    logits = np.random.default_rng(0).choice([-100.0, 100.0], (5, 8, 3))
    logits[:, 0], logits[:, 1] = -100, 100
    real = np.arange(5)[:, None] < np.array([5, 5, 5, 5, 3, 2, 1, 0])
    value, gradient = jax.jit(jax.value_and_grad(lambda z: LOSSES[name](z, np.arange(8) % 3, real, 0.0)[0].sum()))(
        logits
    )
    assert np.isfinite(value) and np.isfinite(gradient).all()


def test_the_ramp():
    np.testing.assert_allclose(ramp(0.2, np.array([0, 1 / 3, 0.5, 2 / 3, 1])), [1, 1, 0.6, 0.2, 0.2], atol=1e-6)


def decide(rule, rows):
    verdict, outputs = no_verdict(1, len(rows[0])), []
    for frame, logits in enumerate(rows):
        verdict = rule.update(verdict, jnp.array([logits], float), jnp.array([True]), jnp.array([frame]))
        outputs.append((verdict.output.label.item(), verdict.output.exit_frame.item()))
    return outputs


def test_the_decision_follows_the_peak_until_it_latches():
    rows = [[-1, -3], [-3, -2], [-3, 1], [5, -3]]
    assert decide(Rule("sigmoid", 0.5), rows) == [(0, -1), (0, -1), (1, 2), (1, 2)]
    assert decide(Rule("sigmoid", None), rows) == [(0, -1), (0, -1), (1, -1), (0, -1)]
    assert decide(Rule("sigmoid", 0.5, latch=False), rows) == [(0, -1), (1, -1), (1, -1), (0, -1)]


def test_a_binary_model_is_negative_until_it_exits():
    assert decide(Rule("sigmoid", 0.5), [[-2], [-1], [0], [-5]]) == [(-1, -1), (-1, -1), (0, 2), (0, 2)]
