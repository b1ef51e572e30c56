import jax
import numpy as np
import optax
import pytest
from tiny import noise, tiny_model

from praviC_jax.training.heads import with_new_head
from praviC_jax.training.objectives import Distil, EarlyExit
from praviC_jax.training.optimisers import make_optimiser, plateau_factor
from praviC_jax.training.options import TrainOptions
from praviC_jax.training.step import Stepper, TrainState, unreplicate

# Five clips do not divide between two devices. One is short, and one could not be read.
BATCH = {
    "video": noise(6, 5).swapaxes(0, 1),
    "length": np.array([6, 6, 2, 0, 6], np.int32),
    "label": np.array([0, 2, 1, 1, -1], np.int32),
}


def stepper(model, objective, optimiser=None, **settings):
    optimiser = optimiser or optax.sgd(0.1)
    params, stats = model.variables["params"], model.variables["batch_stats"]
    return Stepper(TrainState(params, stats, optimiser.init(params)), objective, optimiser, seed=0, **settings)


def early_exit(model, prefix=None):
    return EarlyExit(model.replace(variables=None), prefix, "per_class", 0.5)


def differences(a, b):
    return jax.tree.leaves(jax.tree.map(lambda x, y: np.abs(x - y).max(), a, b))


@pytest.mark.parametrize("prefix", [None, 4], ids=["frozen", "prefix"])
def test_two_devices_equal_one_and_padding_counts_for_nothing(prefix):
    model = tiny_model(score="sigmoid")
    one, two = (stepper(model, early_exit(model, prefix), devices=jax.devices("cpu")[:n]) for n in (1, 2))
    repadded = BATCH | {"video": BATCH["video"].copy()}
    repadded["video"][2, 2:] = repadded["video"][3] = 255
    sums = unreplicate([one(BATCH, 3, 0.9), two(repadded, 3, 0.9)])

    assert sums[0]["count"] == 4 and sums[0]["loss"] == pytest.approx(sums[1]["loss"], rel=1e-5)
    assert max(differences(one.state, two.state)) < 1e-5
    assert min(differences(one.state.params, model.variables["params"])) > 0
    moved = differences(one.state.batch_stats, model.variables["batch_stats"])
    assert min(moved) > 0 if prefix else max(moved) == 0


def test_a_bfloat16_step_keeps_float32_weights_and_nearly_the_same_loss():
    model = tiny_model(score="sigmoid")
    full, reduced = (stepper(model, early_exit(model.replace(dtype=dtype), 6)) for dtype in ("float32", "bfloat16"))
    losses = [sums["loss"] for sums in unreplicate([full(BATCH, 0, 0.9), reduced(BATCH, 0, 0.9)])]
    assert losses[0] != losses[1] and losses[0] == pytest.approx(losses[1], rel=0.02)
    assert {leaf.dtype for leaf in jax.tree.leaves(reduced.state)} == {np.dtype("float32")}


def test_accumulating_equals_one_large_batch():
    model = tiny_model("strided", score="sigmoid")
    whole, parts = (stepper(model, early_exit(model), accumulate=n) for n in (1, 2))
    whole(BATCH, 0, 0.9), parts(BATCH, 0, 0.9)
    assert max(differences(whole.state, parts.state)) < 1e-5


def test_a_new_head_starts_at_the_prior_and_learns_before_the_body():
    pretrained = tiny_model("strided", classes=3)
    model, is_new = with_new_head(pretrained, ("a", "b", "c"), "sigmoid", np.array([0.5, 0.3, 0.1]), seed=0)
    np.testing.assert_allclose(jax.nn.sigmoid(model.variables["params"]["head"]["bias"]), [0.5, 0.3, 0.1], atol=1e-6)
    assert sum(jax.tree.leaves(is_new)) == 2 and is_new["head"]["kernel"]

    optimiser = make_optimiser(TrainOptions(warmup_epochs=0), 10, is_new, head_steps=1)
    run = stepper(model, early_exit(model), optimiser, is_new=is_new)
    run(BATCH, 0, 0.0, head_only=True)
    moved = [change > 0 for change in differences(run.state.params, model.variables["params"])]
    assert moved == jax.tree.leaves(is_new)
    np.testing.assert_array_equal(
        run.state.params["blocks_0"]["kernel"], pretrained.variables["params"]["blocks_0"]["kernel"]
    )
    run(BATCH, 1, 0.0)
    assert min(differences(run.state.params, model.variables["params"])) > 0


@pytest.mark.parametrize("score", ["sigmoid", "softmax"])
def test_distilling_moves_the_student_toward_its_teacher(score):
    student, teacher = tiny_model("strided", score=score), tiny_model("strided", score=score, seed=1)
    teacher, video = teacher.with_temporal("offline"), noise(9, 4)
    run = stepper(student, Distil(teacher, student.replace(variables=None), None), optax.adam(0.02))
    for step in range(150):
        # Awaited, as the loop does: on a CPU, many queued steps can deadlock in their sum over devices.
        unreplicate(run({"video": video.swapaxes(0, 1), "length": np.full(4, 9)}, step, 0.0))
    distilled = student.replace(variables=student.variables | {"params": run.state.params})
    before, after = (
        np.abs(m.clip(video).scores[-1] - teacher.clip(video).scores[-1]).mean() for m in (student, distilled)
    )
    assert after < before / 3


def test_the_plateau_schedule_cuts_after_each_run_without_a_gain():
    assert plateau_factor([0.1, 0.2, 0.2, 0.3], 2) == 1
    assert plateau_factor([0.5, 0.4, 0.5, 0.4, 0.4, 0.6], 2) == pytest.approx(0.01)
