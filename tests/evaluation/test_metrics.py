import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logit

from praviC_jax.early_exit.decision import Rule, no_verdict
from praviC_jax.evaluation.agreement import measure_agreement
from praviC_jax.evaluation.metrics import confusion, summarise, trade_off


@functools.partial(jax.jit, static_argnums=(0, 3))
def run_rule(rule, logits, lengths, stride):
    def update(verdict, step):
        return rule.update(verdict, logits[:, step], step * stride < lengths, step * stride), None

    return jax.lax.scan(update, no_verdict(len(logits), logits.shape[-1]), jnp.arange(logits.shape[1]))[0].output


@pytest.mark.parametrize(("score", "classes", "stride"), [("sigmoid", 1, 1), ("sigmoid", 4, 4), ("softmax", 4, 1)])
@pytest.mark.parametrize("threshold", [None, 0.0, 0.5, 0.9, 1.0])
def test_decisions_are_those_of_the_rule(from_logits, score, classes, stride, threshold):
    rng = np.random.default_rng(0)
    # Whole numbers give ties and scores of exactly 0.5, and the large ones saturate.
    logits = np.float32(rng.integers(-4, 3, (500, 5, classes)) * rng.choice([1, 1, 0.37, 50], (500, 1, 1)))
    if score == "softmax":  # Else one step may be a permutation of another, a tie that the order of a sum settles.
        logits *= rng.uniform(0.9, 1.1, (500, 5, 1))
    lengths = rng.integers(1, 5 * stride + 1, 500)
    predictions = from_logits(logits, rng.integers(0, classes, 500), lengths=lengths, stride=stride, score=score)
    decisions, expected = predictions.decide(threshold), run_rule(Rule(score, threshold), logits, lengths, stride)
    np.testing.assert_array_equal(decisions.answer, expected.label)
    np.testing.assert_array_equal(decisions.decided, expected.decided)
    np.testing.assert_array_equal(decisions.exit_frame, np.where(expected.decided, expected.exit_frame, lengths - 1))


@pytest.fixture(scope="module")
def two_classes(from_logits):
    scores = [
        [[0.1, 0.6], [0.8, 0.1], [0.9, 0.1]],  # Wrong at the exit, right by the end.
        [[0.1, 0.1], [0.1, 0.8], [0.3, 0.2]],  # Right at the exit, wrong on the last frame.
        [[0.2, 0.1], [0.4, 0.1], [0.1, 0.99]],  # Undecided; the last step is padding.
        [[0.1, 0.1], [0.1, 0.1], [0.1, 0.2]],  # Quiet background.
        [[0.1, 0.1], [0.1, 0.1], [0.7, 0.1]],  # A false alarm.
    ]
    return from_logits(logit(scores), [0, 1, 0, -1, -1], lengths=[5, 5, 4, 5, 5], stride=2)


def test_metrics_of_two_classes_and_background(two_classes):
    """facebookresearch/SlowFast#628"""
    summary = summarise(two_classes, 0.5)
    expected = {
        "accuracy": 1,
        "top5": 1,
        "last_frame_accuracy": 2 / 3,
        "net": np.mean([1 - 0.9 / 1.8, 1 - 0.9 / 1.6, 1 - 0.2 / 0.4]),
        "accuracy_at_exit": 3 / 5,
        "mean_exit_frame": (0 + 2 + 3) / 3,
        "mean_exit_seconds": 0.5 / 3,
        "undecided": 1 / 3,
        "false_alarm_rate": 0.5,
        "clips": 5,
        "undecided_count": 1,
    }
    assert {key: summary[key] for key in expected} == pytest.approx(expected, abs=1e-6)
    assert summary["exit_counts"] == [1, 0, 1, 0, 0]
    names, counts = confusion(two_classes, 0.5)
    assert (names, counts.tolist()) == (["background", "class 0", "class 1"], [[1, 1, 0], [0, 1, 1], [0, 0, 1]])


def test_metrics_of_one_logit(from_logits):
    """facebookresearch/SlowFast#628"""
    scores = np.array([[0.9, 0.1], [0.2, 0.8], [0.1, 0.6], [0.1, 0.75], [0.2, 0.1]])[..., None]
    summary = summarise(from_logits(logit(scores), [0, 0, 0, -1, -1]), 0.7)
    expected = {"sensitivity": 2 / 3, "specificity": 0.5, "auroc": 5 / 6, "positive_exit_frame": 2 / 3}
    expected |= {"accuracy": 0.8, "top5": 1, "accuracy_at_exit": 0.6, "last_frame_accuracy": 0.6}
    assert {key: summary[key] for key in expected} == pytest.approx(expected)


def test_top5_ranks_peaks_and_gives_ties_no_credit(from_logits):
    logits = np.stack([np.arange(7.0), np.arange(7.0), np.zeros(7)])[:, None]
    assert summarise(from_logits(logits, [2, 1, 3]), None)["top5"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(("classes", "undefined"), [(1, "auroc"), (2, "accuracy")])
def test_an_undefined_figure_is_null(from_logits, classes, undefined):
    summary = summarise(from_logits(np.zeros((2, 2, classes)), [-1, -1]), 0.5)
    assert json.loads(json.dumps(summary, allow_nan=False))[undefined] is None


def test_the_curve_holds_what_any_threshold_gives(two_classes):
    curve = trade_off(two_classes)
    assert (np.diff(curve.mean_exit_frame) >= 0).all()
    points = set(zip(curve.accuracy_at_exit, curve.mean_exit_frame, strict=True))
    for threshold in np.random.default_rng(0).random(50):
        summary = summarise(two_classes, threshold)
        assert (summary["accuracy_at_exit"], summary["mean_exit_frame"]) in points


def test_agreement_by_frames_seen(from_logits):
    answers = np.eye(2)[[[0, 1, 1], [1, 1, 0], [1, 0, 1]]]
    streaming = from_logits(answers, [-1] * 3, lengths=[5, 5, 3], stride=2)
    report = measure_agreement(streaming, from_logits(np.eye(2)[[[1], [0], [0]]], [-1] * 3))
    assert [tuple(point.values()) for point in report["by_frames_seen"]] == [(1, 0), (3, 2 / 3), (5, 1)]
    assert (report["agreement"], report["commonest_answer_share"]) == (1, 2 / 3)
