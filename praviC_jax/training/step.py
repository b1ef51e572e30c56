"""One update under `pmap`. Its result does not depend on how many devices share the batch."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

from praviC_jax.networks.network import Variables
from praviC_jax.shapes import Array, Key

AXIS = "devices"

Arrays = dict[str, Any]  # Each with the batch as its first axis.
Sums = dict[str, Array]


class Objective(Protocol):
    """A pytree that scores a device's part of a batch. A row of zeros is padding, and must count for nothing."""

    def __call__(
        self, variables: Variables, batch: Arrays, keys: Key[Array, "batch"], progress: Array
    ) -> tuple[Sums, Variables]:
        """Returns sums over the batch, `loss` and `count` among them, and the new batch statistics."""


class TrainState(NamedTuple):
    params: Variables
    batch_stats: Variables
    optimiser: optax.OptState


class Stepper:
    """Holds a `TrainState` on every local device, and updates it."""

    def __init__(
        self,
        state: TrainState,
        objective: Objective,
        optimiser: optax.GradientTransformation,
        *,
        seed: int,
        accumulate: int = 1,
        is_new: Any = None,
        devices: Sequence[jax.Device] | None = None,
    ) -> None:
        self._objective, self._optimiser, self._is_new = objective, optimiser, is_new
        self._seed, self._accumulate = seed, accumulate
        self._devices = len(devices) if devices else jax.local_device_count()
        replicas = jax.tree.map(lambda leaf: np.broadcast_to(leaf, (self._devices, *np.shape(leaf))), state)
        self._state = jax.pmap(lambda state: state, AXIS, devices=devices)(replicas)
        self._update = jax.pmap(
            self._update_on_device,
            AXIS,
            in_axes=(0, 0, 0, None, 0, None),
            static_broadcasted_argnums=5,
            donate_argnums=0,
            devices=devices,
        )

    @property
    def state(self) -> TrainState:
        """A copy on the host."""
        return unreplicate(self._state)

    def __call__(
        self, batch: Arrays, step: int, progress: float, rate_factor: float = 1.0, head_only: bool = False
    ) -> Sums:
        """Updates the state on this host's part of a batch. Returns the sums over all hosts, once per device."""
        size = len(next(iter(batch.values())))
        # Dropout's keys follow the row, not the device.
        rows = step * size * jax.process_count() + size * jax.process_index() + np.arange(size)
        batch, rows = jax.tree.map(self._deal, (batch, rows.astype(np.uint32)))
        scalars = np.tile(np.array([progress, rate_factor], np.float32), (self._devices, 1))
        self._state, sums = self._update(self._state, batch, rows, self._objective, scalars, head_only)
        return sums

    def _deal(self, array: np.ndarray) -> np.ndarray:
        """Returns [devices, parts, rows, ...], padded with zeros."""
        parts = _split(array, self._accumulate)
        return np.stack([_split(part, self._devices) for part in parts], 1)

    def _update_on_device(
        self, state: TrainState, batch: Arrays, rows: Array, objective: Objective, scalars: Array, head_only: bool
    ) -> tuple[TrainState, Sums]:
        progress, rate_factor = scalars

        def loss(params: Variables, stats: Variables, part: Arrays, rows: Array) -> tuple[Array, Any]:
            if head_only:  # Spares the body's backward pass.
                params = jax.tree.map(lambda p, new: p if new else lax.stop_gradient(p), params, self._is_new)
            keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(self._seed), rows)
            sums, stats = objective({"params": params, "batch_stats": stats}, part, keys, progress)
            return sums["loss"], (sums, stats)

        def add_part(totals: tuple[Variables, Variables], part: tuple[Arrays, Array]) -> tuple[Any, Sums]:
            gradient, (sums, stats) = jax.grad(loss, has_aux=True)(state.params, totals[1], *part)
            return (optax.tree.add(totals[0], gradient), stats), sums

        nothing = (optax.tree.zeros_like(state.params), state.batch_stats)
        if self._accumulate == 1:  # Inside a loop, XLA's CPU back end has no fast gradient for a convolution.
            (gradient, stats), sums = add_part(nothing, jax.tree.map(lambda parts: parts[0], (batch, rows)))
        else:
            (gradient, stats), sums = lax.scan(add_part, nothing, (batch, rows))
        gradient, sums = lax.psum((gradient, jax.tree.map(jnp.sum, sums)), AXIS)
        gradient = optax.tree.scale(1 / jnp.maximum(sums["count"], 1), gradient)
        updates, optimiser = self._optimiser.update(gradient, state.optimiser, state.params)
        params = optax.tree.add_scale(state.params, rate_factor, updates)
        finite = jnp.isfinite(sums["loss"] + optax.tree.norm((params, stats)))
        return TrainState(params, stats, optimiser), sums | {"finite": finite}


def unreplicate(tree: Any) -> Any:
    """Copies the first local device's share of a `pmap` result to the host."""
    return jax.tree.map(lambda leaf: np.array(leaf.addressable_data(0)).reshape(leaf.shape[1:]), tree)


def _split(array: np.ndarray, parts: int) -> np.ndarray:
    if len(array) % parts:
        array = np.concatenate([array, np.zeros((-len(array) % parts, *array.shape[1:]), array.dtype)])
    return array.reshape(parts, -1, *array.shape[1:])
