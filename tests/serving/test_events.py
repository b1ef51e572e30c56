import numpy as np
import pytest

import praviC_jax as pv
from praviC_jax.datasets import demo
from praviC_jax.serving.events import Event, EventDetector
from praviC_jax.serving.runner import StreamRunner
from praviC_jax.serving.timeline import MAX_POINTS, Timeline
from praviC_jax.video.write import write_video
from tests.serving.colours import SIZE, colour_model, film, of_type


def detect(scores, classes=("a",), **settings):
    detector = EventDetector(classes, 0.5, **settings)
    changes = [event for time, row in enumerate(scores) for event in detector.update(time, np.atleast_1d(row))]
    return changes + detector.close(len(scores))


def test_a_score_that_wavers_about_the_threshold_is_one_event():
    assert detect([0.4, 0.5, 0.3, 0.9, 0.25, 0.2, 0.4]) == [Event("a", 1, 0.5), Event("a", 1, 0.9, end=5)]


def test_a_short_dip_is_bridged_and_an_event_ends_where_the_long_one_began():
    assert detect([0.6, 0, 0, 0.7, 0, 0, 0, 0.8], gap=2)[1::2] == [Event("a", 0, 0.7, 4), Event("a", 7, 0.8, 8)]


@pytest.mark.parametrize("seed", range(5))
def test_events_cover_every_score_over_the_threshold_once(seed):
    scores, classes = np.random.default_rng(seed).random((300, 3)), ("background", "a", "b")
    changes = detect(scores, classes, gap=seed % 3)
    ended = [event for event in changes if event.end is not None]
    assert len(changes) == 2 * len(ended)
    covered = np.zeros(scores.shape, int)
    for event in ended:
        span = slice(event.start, event.end), classes.index(event.label)
        covered[span] += 1
        assert scores[span][0] >= 0.5 and scores[span].max() == event.peak
    assert covered.max() == 1 and not covered[:, 0].any() and covered[:, 1:][scores[:, 1:] >= 0.5].all()


def test_an_event_after_100_000_idle_frames_is_as_prompt_as_after_100():
    """mit-han-lab/temporal-shift-module#206."""
    model = colour_model(monitor=True)
    idle = np.random.default_rng(0).integers(0, 128, (100, 1, SIZE, SIZE, 3), np.uint8)
    action = film(("red", 50), ("idle", 50))[:, None]

    def after(frames):
        carry = model.init_carry()
        for _ in range(frames // len(idle)):
            carry, quiet = model.scan(carry, idle)
        assert carry.count == frames and quiet.scores.max() < 0.5
        return detect(np.asarray(model.scan(carry, action)[1].scores)[:, 0], model.classes)

    soon, late = after(100), after(100_000)
    assert late == soon and [event.label for event in late] == ["red", "red"] and late[0].start <= model.frames


def test_a_timeline_stays_small_and_keeps_its_peaks():
    timeline, scores = Timeline(("a",), None), np.random.default_rng(0).random((5 * MAX_POINTS, 1))
    for time, row in enumerate(scores):
        timeline.add(time, row)
        assert len(timeline.times) == len(timeline.scores) <= MAX_POINTS
    assert timeline.times == list(range(0, len(scores), timeline.span))
    np.testing.assert_array_equal(timeline.scores, scores.reshape(-1, timeline.span, 1).max(1))


def test_the_demo_finds_each_action_in_a_long_video_and_nothing_else(demo_run, tmp_path):
    """open-mmlab/mmaction2#97. The idle stretches are new scenes, several times as long as any training clip."""
    model, rng = pv.load(demo_run / "model"), np.random.default_rng(2024)
    shots, actions = [], []
    for direction, distraction in zip(rng.permutation(list(demo.DIRECTIONS) * 2), demo.DISTRACTIONS * 2, strict=True):
        shots.append(demo.Scene(rng, distraction).idle(int(rng.integers(40, 100))))
        start, onset = sum(map(len, shots)), int(rng.choice(demo.ONSETS))
        shots.append(demo.action_clip(rng, direction, onset))
        actions.append((direction, start + onset, start + demo.FRAMES))
    write_video(tmp_path / "long.mp4", np.concatenate([*shots, demo.Scene(rng, "jitter").idle(100)]), demo.FPS)

    found = of_type(list(StreamRunner(model, [tmp_path / "long.mp4"])), "event")
    assert [event["label"] for event in found] == [direction for direction, _, _ in actions]
    for event, (_, onset, stop) in zip(found, actions, strict=True):
        assert 0 <= round(event["start"] * demo.FPS) - onset <= demo.FRAMES // 2
        # The motion stays in the head's window for a clip's length, and in the convolutions' for a few frames more.
        assert 0 <= round(event["end"] * demo.FPS) - stop <= demo.FRAMES + 4
