import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import binomtest

from praviC_jax.datasets.clips import Clip
from praviC_jax.early_exit.calibration import GRID, choose_threshold
from praviC_jax.errors import InputError
from praviC_jax.evaluation.risks import calibrate, sample_for

ALPHA = DELTA = 0.05


@pytest.mark.parametrize(("clips", "upward"), [(100, False), (2000, False), (500, True)])
def test_the_guarantee_holds_and_is_not_timid(clips, upward):
    """Peak scores are uniform, so a threshold t has a false-alarm rate of 1 - t and a miss rate of t."""
    rng, simulations = np.random.default_rng(clips), 1000
    risks = np.empty(simulations)
    for i in range(simulations):
        scores = rng.random(clips)
        threshold = choose_threshold(scores.__lt__ if upward else scores.__ge__, ALPHA, DELTA, upward=upward).threshold
        risks[i] = threshold if upward else 1 - threshold
    assert (risks > ALPHA).mean() <= DELTA + 3 * np.sqrt(DELTA * (1 - DELTA) / simulations)
    assert clips < 2000 or risks.mean() >= ALPHA / 2


def test_it_keeps_the_last_threshold_that_passes_an_exact_test():
    scores = np.random.default_rng(0).random(300)
    found = choose_threshold(scores.__ge__, ALPHA, DELTA)
    beyond = (scores >= GRID[GRID.index(found.threshold) - 1]).sum()
    passed, failed = (binomtest(k, 300, ALPHA, alternative="less").pvalue for k in (found.errors, beyond))
    assert passed <= DELTA < failed


def test_it_never_walks_past_a_failure():
    assert choose_threshold(lambda t: np.full(100, 0.6 < t < 0.7), ALPHA, DELTA).threshold == pytest.approx(0.7, 0.01)


def test_59_clips_are_the_fewest():
    assert choose_threshold(lambda t: np.zeros(59, bool), ALPHA, DELTA).threshold == GRID[0]
    with pytest.raises(InputError, match="at least 59 .* there are 58"):
        choose_threshold(lambda t: np.zeros(58, bool), ALPHA, DELTA)


def test_a_failed_first_test_says_why():
    with pytest.raises(InputError, match="9 of 100 clips go wrong.* allows 1"):
        choose_threshold(lambda t: np.arange(100) < 9, ALPHA, DELTA)


def test_early_errors_are_bounded_in_a_model_that_is_often_wrong_anyway(from_logits):
    """Of the clips that can be right, half open with a wrong guess of uniform score: the risk is 0.3 (1 - t)."""
    rng = np.random.default_rng(0)
    kind = rng.choice(["wrong", "misled", "clean"], 2000, p=[0.4, 0.3, 0.3])
    scores = np.full((2000, 2, 2), 1e-9)
    scores[:, 0, 1] = np.where(kind == "misled", rng.random(2000), 1e-9)
    scores[np.arange(2000), 1, (kind == "wrong").astype(int)] = 0.6
    threshold = calibrate(from_logits(logit(scores), np.zeros(2000)), "early_error", ALPHA, DELTA).threshold
    assert ALPHA / 2 <= 0.3 * (1 - threshold) <= ALPHA


@pytest.mark.parametrize(("risk", "label", "classes"), [("false_alarm", -1, 1), ("miss", 0, 1), ("early_error", -1, 2)])
def test_alarms_and_misses_are_counted_by_the_peak(from_logits, risk, label, classes):
    scores = np.full((2000, 2, classes), 1e-9)
    scores[:, 0, 0] = np.random.default_rng(1).random(2000)
    threshold = calibrate(from_logits(logit(scores), np.full(2000, label)), risk, ALPHA, DELTA).threshold
    assert ALPHA / 2 <= (threshold if risk == "miss" else 1 - threshold) <= ALPHA


def test_one_clip_is_drawn_from_each_group_or_video():
    clips = [Clip(f"{i}.mp4", "background", group=f"patient {i % 2}") for i in range(6)]
    clips += [Clip("long.mp4", label, start=i) for i, label in enumerate(["yes", "other", "yes", "background"])]
    negatives = sample_for("false_alarm", clips, ("yes",), 0)
    assert sorted(clip.group or clip.path for clip in negatives) == ["long.mp4", "patient 0", "patient 1"]
    assert all(clip.label != "yes" for clip in negatives)
    assert negatives == sample_for("false_alarm", clips[::-1], ("yes",), 0)
    assert [clip.label for clip in sample_for("miss", clips, ("yes",), 0)] == ["yes"]
    with pytest.raises(InputError, match="positive clips, and there are none"):
        sample_for("miss", clips[:6], ("yes",), 0)
