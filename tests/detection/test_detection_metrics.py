import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from praviC_jax.errors import InputError
from praviC_jax.evaluation import detection_metrics as metrics


def test_map_leaves_out_background_ambiguous_rows_and_absent_classes():
    rng = np.random.default_rng(0)
    labels = rng.choice([0, 1, 2, 4], 300)
    targets, scores = np.eye(5)[labels], rng.random((300, 5))
    targets[:20, 1] = 1
    clear = labels != 4
    expected = [average_precision_score(targets[clear, c], scores[clear, c]) for c in (1, 2)]
    assert metrics.per_class(targets, scores, ambiguous=4) == dict(zip((1, 2), expected, strict=True))
    assert metrics.mean_average_precision(targets, scores, ambiguous=4) == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(
    ("ranked", "expected"),
    [
        ([1, 0, 1, 0, 0, 0], (1 + 2 / (2 + 1 / 2)) / 2),
        ([0, 0, 0, 1], 1 / (1 + 3 / 3)),
        ([0, 1, 1, 1], (1 / (1 + 3) + 2 / (2 + 3) + 3 / (3 + 3)) / 3),
        ([1, 1, 0], 1),
        ([1, 1], 1),
    ],
)
def test_calibrated_precision_by_hand(ranked, expected):
    order = np.random.default_rng(0).permutation(len(ranked))
    positive, scores = np.array(ranked, bool), np.linspace(1, 0, len(ranked))
    assert metrics.calibrated_average_precision(positive[order], scores[order]) == pytest.approx(expected)


def test_calibration_changes_nothing_on_balanced_classes():
    rng = np.random.default_rng(1)
    targets, scores = np.eye(2)[rng.permutation(200) % 2], rng.random((200, 2))
    assert metrics.per_class(targets, scores, metrics.calibrated_average_precision)[1] == pytest.approx(
        metrics.mean_average_precision(targets, scores)
    )


def test_tenths_by_hand():
    """An action of 21 rows, two to a tenth, is noticed from its middle on. One of a single row is in every tenth."""
    targets = np.eye(2)[[0] * 3 + [1] * 21 + [0] * 3 + [1]]
    scores = np.array([0.5] * 3 + [0.1] * 10 + [0.9] * 11 + [0.5] * 3 + [0.9])
    missed = (1 + 2 / (2 + 6 / 2) + 3 / (3 + 6 / 2)) / 3
    by_tenth = metrics.mean_calibrated_by_tenth(targets, np.stack([1 - scores, scores], axis=1))
    assert by_tenth == pytest.approx([missed] * 5 + [1] * 5)


def test_thumos_postprocessing():
    scores = np.zeros((8, 3))
    scores[0, 2], scores[5, 1] = 0.5, 0.8
    smoothed = metrics.postprocess_thumos(scores, ["Background", "CliffDiving", "Diving"])
    np.testing.assert_array_equal(smoothed.T, [[0] * 8, [0] * 3 + [0.8] * 5, [0.5] * 3 + [0.8] * 5])
    assert np.count_nonzero(scores) == 2


@pytest.mark.parametrize(
    ("targets", "scores", "message"),
    [
        (np.eye(2), np.ones((3, 2)), "must both be"),
        (np.eye(2), np.full((2, 2), np.nan), "not finite"),
        (np.eye(2)[[0, 0]], np.ones((2, 2)), "nothing to score"),
    ],
)
def test_bad_input_is_named(targets, scores, message):
    with pytest.raises(InputError, match=message):
        metrics.mean_average_precision(targets, scores)
