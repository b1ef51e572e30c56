import jax
import numpy as np
import pytest

from praviC_jax.datasets.catalogue import read_clips
from praviC_jax.datasets.options import DataOptions
from praviC_jax.errors import InputError
from praviC_jax.evaluation.predict import predict

DATA = DataOptions(frames=6, workers=1)


@pytest.fixture(scope="module")
def clips(manifest):
    return read_clips(DataOptions(root=str(manifest)))


@pytest.fixture(scope="module")
def predictions(model, clips):
    return predict(model, clips, DATA, 4)


def streamed(model, videos):
    """Each video's outputs from `step`, all run side by side and cut to their own lengths."""
    padded = np.stack([np.concatenate([video, np.zeros((6 - len(video), 16, 16, 3), np.uint8)]) for video in videos], 1)
    outputs = jax.device_get(model.scan(model.init_carry(len(videos)), padded)[1])
    return [jax.tree.map(lambda leaf, i=i: leaf[: len(videos[i]), i], outputs) for i in range(len(videos))]


def test_an_empty_file_is_named_and_counted(predictions, clips):
    """pytorch/vision#1271"""
    assert [entry["path"] for entry in predictions.unreadable] == [clips[3].path]
    assert list(predictions.clips) == clips[:3] + clips[4:]


def test_evaluation_gives_what_streaming_gives(model, predictions, videos):
    """tensorflow/models#10730"""
    peaks = np.sort(predictions.digest.top.max(1))
    threshold = float(peaks[2:4].mean())
    decisions = predictions.decide(threshold)
    assert 0 < decisions.decided.sum() < len(videos)
    for i, outputs in enumerate(streamed(model.replace(threshold=threshold), videos)):
        length = len(videos[i])
        np.testing.assert_allclose(predictions.digest.top[i, :length], outputs.scores.max(-1), atol=1e-5)
        assert (predictions.digest.top[i, length:] == -np.inf).all()
        assert decisions.answer[i] == outputs.label[-1]
        assert decisions.exit_frame[i] == (outputs.exit_frame[-1] if outputs.decided[-1] else length - 1)


def test_the_batch_size_changes_nothing(model, clips, predictions):
    other = predict(model, clips, DATA, 5)
    assert other.clips == predictions.clips
    np.testing.assert_array_equal(other.lengths, predictions.lengths)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), other.digest, predictions.digest)


def test_new_weights_and_thresholds_do_not_recompile(model, clips, predictions, caplog):
    changed = model.replace(variables=jax.tree.map(lambda leaf: leaf * 1.01, model.variables), threshold=0.9)
    with jax.log_compiles():
        other = predict(changed, clips, DATA, 4)
    assert "Compiling" not in caplog.text
    assert not np.array_equal(other.digest.top, predictions.digest.top)


def test_the_sliding_head_answers_at_the_last_frame(model, clips, videos):
    baseline = model.replace(network=model.network.clone(temporal="delayed"), monitor=True, frames=2)
    predictions = predict(baseline, clips, DATA, 4)
    last = [outputs.scores[-1].max() for outputs in streamed(baseline, videos)]
    np.testing.assert_allclose(predictions.digest.top[:, 0], last, atol=1e-5)
    assert predictions.decide(0.0).exit_frame.tolist() == [len(video) - 1 for video in videos]
    assert (predictions.net == 1).all()


def test_an_offline_model_answers_once_and_sees_no_padding(model, clips, videos):
    offline = model.replace(network=model.network.clone(temporal="offline"))
    predictions = predict(offline, clips, DATA, 4)
    assert predictions.decide(0.0).exit_frame.tolist() == [len(video) - 1 for video in videos]
    alone = offline.clip(videos[1][:, None]).scores[-1].max()
    np.testing.assert_allclose(predictions.digest.top[1], [alone], atol=1e-5)


def test_too_many_unreadable_clips_stop_it(model, clips):
    with pytest.raises(InputError, match="max_unreadable"):
        predict(model, clips, DataOptions(frames=6, max_unreadable=0), 4)


def test_damaged_weights_are_not_scored(model, clips):
    damaged = model.replace(variables=jax.tree.map(lambda leaf: leaf * np.nan, model.variables))
    with pytest.raises(InputError, match="NaN"):
        predict(damaged, clips, DATA, 4)
