"""What a CNN is trained to do with a batch of clips: exit early on their labels, or agree with a teacher."""

import functools

import jax
import jax.numpy as jnp
import optax
from flax import struct

from praviC_jax.early_exit.loss import LOSSES, ramp
from praviC_jax.model import Model
from praviC_jax.networks.conv_network import ConvNetwork
from praviC_jax.networks.network import Variables
from praviC_jax.shapes import Array, Bool, Float, Key
from praviC_jax.training.step import AXIS, Arrays, Sums

_static = functools.partial(struct.field, pytree_node=False)


def forward(
    model: Model,
    variables: Variables,
    batch: Arrays,
    keys: Key[Array, "batch"] | None = None,
    prefix: int | None = None,
) -> tuple[Float[Array, "steps batch classes"], Bool[Array, "steps batch"], Variables]:
    """Runs a batch's `video` and `length` as whole clips. Returns logits, their real steps and the new statistics."""
    assert isinstance(model.network, ConvNetwork)
    video = model.normalise(batch["video"].swapaxes(0, 1))
    network = model.network.for_clip(len(video), lengths=batch["length"], prefix=prefix, keys=keys, axis_name=AXIS)
    (logits, real), changed = network.apply(variables, video, model.window, mutable="batch_stats")
    return logits, real, changed.get("batch_stats", {})


def _sum_over_clips(batch: Arrays, **values: Array) -> Sums:
    counted = batch["length"] > 0
    return {name: jnp.where(counted, value, 0).sum() for name, value in (values | {"count": 1.0}).items()}


@struct.dataclass
class EarlyExit:
    """PrAViC's loss. `prefix` is the number of frames that batch norm measures, or `None` to keep it frozen."""

    model: Model = _static()  # Without its variables.
    prefix: int | None = _static()
    loss: str = _static()
    lam: float = 1.0
    ramped: bool = _static(default=True)

    def __call__(
        self, variables: Variables, batch: Arrays, keys: Key[Array, "batch"], progress: Array
    ) -> tuple[Sums, Variables]:
        logits, real, stats = forward(self.model, variables, batch, keys, self.prefix)
        lam = ramp(self.lam, progress if self.ramped else 1.0)
        loss, net = LOSSES[self.loss](logits, batch["label"], real, lam)
        return _sum_over_clips(batch, loss=loss, net=net, lam=lam), stats


@struct.dataclass
class Distil:
    """Cross-entropy against the teacher's answer to the whole clip: half at the last step, half spread over all."""

    teacher: Model
    model: Model = _static()  # Without its variables.
    prefix: int | None = _static()

    def __call__(
        self, variables: Variables, batch: Arrays, keys: Key[Array, "batch"], progress: Array
    ) -> tuple[Sums, Variables]:
        answers, answered, _ = forward(self.teacher, self.teacher.variables, batch)
        answer = (answers * _last(answered)[..., None]).sum(0)
        logits, real, stats = forward(self.model, variables, batch, keys, self.prefix)
        if self.teacher.score == "sigmoid":
            losses = optax.sigmoid_binary_cross_entropy(logits, jax.nn.sigmoid(answer)).sum(-1)
        else:
            losses = optax.softmax_cross_entropy(logits, jnp.broadcast_to(jax.nn.softmax(answer), logits.shape))
        weights = (_last(real) + real / jnp.maximum(real.sum(0), 1)) / 2
        return _sum_over_clips(batch, loss=(weights * losses).sum(0)), stats


def _last(real: Bool[Array, "steps batch"]) -> Bool[Array, "steps batch"]:
    return jnp.arange(1, len(real) + 1)[:, None] == real.sum(0)
