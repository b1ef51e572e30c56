"""What `Model` needs from an architecture, and the names by which model folders refer to one."""

import dataclasses
from typing import Any, ClassVar, Self

import flax.linen as nn
import jax

from praviC_jax.shapes import Array, Bool, Float, Int

Variables = dict[str, Any]
State = Any

NETWORKS: dict[str, type["Network"]] = {}


class Network(nn.Module):
    """An architecture. Its fields are plain numbers, strings and tuples, because `model.json` stores them.

    Defining a subclass registers it under its class name. The methods below take their variables explicitly and are
    called on the unbound module, so that they can use `lax.cond`; overrides need `nn.nowrap` too. Inputs are
    normalised, and their dtype is the one to compute in; logits are float32.
    """

    classes: int = 400

    #: Whether it labels every moment by itself. If not, it averages features over time and may exit early.
    detects: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        NETWORKS[cls.__name__] = cls

    @nn.nowrap
    def describe(self) -> dict[str, Any]:
        """Returns the name and fields that rebuild this network."""
        internal = ("parent", "name", "context", "donates_state")
        fields = {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.name not in internal}
        return {"name": type(self).__name__, **fields}

    @nn.nowrap
    def with_new_head(self, classes: int, score: str) -> Self:
        """Returns the network to train for other classes, with `sigmoid` or `softmax` scores."""
        return self.clone(classes=classes)

    @nn.nowrap
    def aligned(self, multiple: int) -> Self:
        """Returns a network with more channels, which computes the same from these variables padded with zeros.

        Inference runs faster on widths that fill whole vector registers. Overriding this is optional.
        """
        return self

    @nn.nowrap
    def for_donation(self) -> Self:
        """Returns the network for a caller that donates its state, so that XLA updates it in place.

        That state has the same shapes but may hold other things: a stream cannot change from one to the other.
        """
        return self

    @nn.nowrap
    def initialise(self, key: Array, size: int) -> Variables:
        """Returns fresh variables for frames of `size` pixels."""
        raise NotImplementedError

    @nn.nowrap
    def outline(self, size: int) -> Variables:
        """Returns the shapes of the variables, without computing them."""
        return jax.eval_shape(lambda: self.initialise(jax.random.key(0), size))

    @nn.nowrap
    def timing(self, size: int) -> tuple[int, int]:
        """Returns (first, stride): it predicts at frames first, first + stride, and so on."""
        raise NotImplementedError

    @nn.nowrap
    def prepare(self, variables: Variables, size: int, dtype: Any) -> Variables:
        """Returns the variables in the form that `start` and `advance` run fastest on. Called once per model."""
        return variables

    @nn.nowrap
    def start(self, variables: Variables, batch: int, size: int, dtype: Any, window: int | None) -> State:
        """Returns the state of `batch` new streams. Every leaf has the batch as its first axis.

        `window` is the number of predictions that a sliding head averages over, or `None` for the running mean.
        """
        raise NotImplementedError

    @nn.nowrap
    def advance(
        self,
        variables: Variables,
        state: State,
        frames: Float[Array, "batch size size 3"],
        count: Int[Array, "batch"],
        active: Bool[Array, "batch"] | None,
    ) -> tuple[State, Float[Array, "batch classes"]]:
        """Feeds each stream its frame number `count`, and returns the new state and logits.

        At count 0 a stream starts afresh, whatever its state holds, even NaN. An inactive stream keeps its state;
        `None` means that all are active. Logits matter only for active streams on the frames that `timing` names.
        """
        raise NotImplementedError

    @nn.nowrap
    def predict(
        self, variables: Variables, video: Float[Array, "time batch size size 3"], window: int | None
    ) -> Float[Array, "steps batch classes"]:
        """Returns the logits that `advance` would give on the frames that `timing` names."""
        raise NotImplementedError
