"""A fixed number of stream slots on one compiled step, spread over the local devices."""

import functools
import logging
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from praviC_jax.early_exit.decision import Output
from praviC_jax.errors import require
from praviC_jax.layers.backend import on_cpu
from praviC_jax.layers.compilation import compiler_options
from praviC_jax.model import Model, Prepared
from praviC_jax.serving import state_file
from praviC_jax.serving.options import MAX_SLOTS
from praviC_jax.shapes import Array

logger = logging.getLogger(__name__)

_ACTIVE, _RESET = 1, 2
# On a CPU, a batch with more state than this outgrows the caches, and runs slower than its parts in turn.
_BANK_BYTES = 80 * 2**20
_LAST_FRAME = np.iinfo(np.int32).max


class Results(NamedTuple):
    """By stream: its output, as NumPy values with no batch axis, or else why its frame was refused."""

    outputs: dict[Any, Output]
    errors: dict[Any, str]


class StreamPool:
    """Streams join, leave, pause and reset at any frame. The step is compiled once, here. Use it from one thread.

    pool = StreamPool(model, slots=8)
    pool.join("door")
    outputs, errors = pool.step({"door": frame})
    """

    def __init__(self, model: Model, slots: int, devices: Sequence[Any] | None = None) -> None:
        require(1 <= slots <= MAX_SLOTS, f"slots must be from 1 to {MAX_SLOTS}, not {slots}.")
        devices = list(devices or jax.local_devices())[:slots]
        self.model, self.slots = model, slots
        share = -(-slots // len(devices))
        banks = -(-share // max(1, _BANK_BYTES // self.bytes_per_stream)) if on_cpu() and share > 1 else 1
        self._banks = [_Bank(model, -(-share // banks), device) for device in devices * banks]
        self._places: dict[Hashable, tuple[_Bank, int]] = {}

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, stream: Hashable) -> bool:
        return stream in self._places

    @functools.cached_property
    def bytes_per_stream(self) -> int:
        """The size of one stream's state."""
        return jax.eval_shape(lambda: self.model.prepared.start(1)).nbytes

    def join(self, stream: Hashable) -> None:
        """Gives a new stream, under any name, a slot on the least busy device."""
        require(stream not in self, f"Stream {stream!r} has already joined. Choose another name, or reset it.")
        require(len(self) < self.slots, f"All {self.slots} slots are taken. Let a stream leave, or use more slots.")
        bank = max(self._banks, key=lambda bank: len(bank.free))
        self._places[stream] = bank, bank.free.pop()
        self.reset(stream)

    def leave(self, stream: Hashable) -> None:
        """Frees a stream's slot."""
        bank, row = self._place(stream)
        bank.free.append(row)
        del self._places[stream]

    def reset(self, stream: Hashable) -> None:
        """Makes a stream start afresh with its next frame."""
        bank, row = self._place(stream)
        bank.flags[row] = _RESET

    def step(self, frames: Mapping[Any, Any]) -> Results:
        """Feeds each stream its uint8 RGB [size, size, 3] frame. One with no frame, or a bad one, pauses."""
        return self.submit(frames)()

    def submit(self, frames: Mapping[Any, Any]) -> Callable[[], Results]:
        """Starts a `step`, and returns a function that waits for its results. The pool may be used meanwhile."""
        errors = {}
        fed: dict[_Bank, dict[int, np.ndarray]] = {}
        places = {}
        for stream, frame in frames.items():
            if problem := self._problem(stream, frame):
                logger.warning("Stream %r: %s", stream, problem)
                errors[stream] = problem
            else:
                bank, row = places[stream] = self._places[stream]
                fed.setdefault(bank, {})[row] = frame
        running = {bank: bank.advance(rows) for bank, rows in fed.items()}

        def wait() -> Results:
            packed = {bank: np.asarray(array) for bank, array in running.items()}
            return Results({stream: _unpack(packed[bank][row]) for stream, (bank, row) in places.items()}, errors)

        return wait

    def save(self, stream: Hashable, path: str | os.PathLike) -> None:
        """Writes a stream's state to a file. It replaces an earlier state, and no other kind of file."""
        bank, row = self._place(stream)
        # Until its first frame, a slot still holds what the stream before it saw.
        state = self._blank if bank.flags[row] else jax.device_get(_read_row(bank.carry, row))
        state_file.write(Path(path), self._fingerprint, state)

    def restore(self, stream: Hashable, path: str | os.PathLike) -> None:
        """Continues a stream from a file that any pool of the same model saved. It joins if it has not yet."""
        state = state_file.read(Path(path), self._fingerprint, self._blank)
        if stream not in self:
            self.join(stream)
        bank, row = self._places[stream]
        bank.carry, bank.flags[row] = _write_row(bank.carry, row, state), 0

    @functools.cached_property
    def _blank(self) -> list[np.ndarray]:
        return [np.asarray(leaf)[0] for leaf in jax.tree.leaves(self.model.init_carry())]

    @functools.cached_property
    def _fingerprint(self) -> bytes:
        return state_file.fingerprint(self.model, self._blank)

    def _place(self, stream: Hashable) -> tuple["_Bank", int]:
        require(stream in self, f"Stream {stream!r} is not in the pool. Call join first.")
        return self._places[stream]

    def _problem(self, stream: Hashable, frame: Any) -> str | None:
        size = self.model.size
        shape, dtype = getattr(frame, "shape", ()), getattr(frame, "dtype", type(frame).__name__)
        if stream not in self._places:
            return "It is not in the pool. Call join first."
        if shape != (size, size, 3) or dtype != np.uint8:
            return f"A frame must be uint8 RGB of shape [{size}, {size}, 3], not {dtype} of shape {list(shape)}."
        return None


class _Bank:
    """Slots that run as one batch, on one device."""

    def __init__(self, model: Model, slots: int, device: Any) -> None:
        self.free = list(reversed(range(slots)))
        self.flags = np.zeros(slots, np.uint8)
        self._shape = (slots, model.size, model.size, 3)
        self._prepared = jax.device_put(model.prepared.for_donation(), device)
        with jax.default_device(device):
            carry, self._structure = jax.tree.flatten(model.init_carry(slots))
        # Copies, since leaves that share a buffer cannot be donated.
        self.carry = jax.device_put(carry, device, may_alias=False)
        # Compiled now, so that no camera waits for it.
        self.advance({}).block_until_ready()

    def advance(self, frames: dict[int, np.ndarray]) -> Array:
        # New arrays each time: the device may still be reading the last ones.
        batch, flags = np.zeros(self._shape, np.uint8), np.zeros_like(self.flags)
        for row, frame in frames.items():
            batch[row], flags[row], self.flags[row] = frame, self.flags[row] | _ACTIVE, 0
        self.carry, packed = _compiled_advance()(self._structure, self._prepared, self.carry, batch, flags)
        packed.copy_to_host_async()
        return packed


def _advance(
    structure: Any, prepared: Prepared, leaves: list[Array], frames: Array, flags: Array
) -> tuple[list[Array], Array]:
    carry = jax.tree.unflatten(structure, leaves)
    # After two years at 30 fps the frame counter would overflow, so the stream starts afresh.
    reset = (flags & _RESET > 0) | (carry.count == _LAST_FRAME)
    # A lone slot runs only when it has a frame, which spares it the masks.
    active = flags & _ACTIVE > 0 if len(flags) > 1 else None
    carry, output = prepared.step(carry, frames, reset, active)
    return jax.tree.leaves(carry), _pack(output)


@functools.cache
def _compiled_advance() -> Callable[..., Any]:
    return jax.jit(_advance, static_argnums=0, donate_argnums=2, compiler_options=compiler_options())


def _pack(output: Output) -> Array:
    """One array, so that a step costs one transfer to the host."""
    floats = lax.bitcast_convert_type(jnp.concatenate([output.logits, output.scores], 1), jnp.int32)
    return jnp.concatenate([floats, jnp.stack(output[2:], 1, dtype=jnp.int32)], 1)


def _unpack(row: Any) -> Output:
    logits, scores = row[:-4].view(np.float32).reshape(2, -1)
    fresh, decided, label, exit_frame = row[-4:].tolist()
    return Output(logits, scores, bool(fresh), bool(decided), label, exit_frame)  # type: ignore[arg-type]


@jax.jit
def _read_row(leaves: list[Array], row: int) -> list[Array]:
    return [leaf[row] for leaf in leaves]


@functools.partial(jax.jit, donate_argnums=0)
def _write_row(leaves: list[Array], row: int, values: list[np.ndarray]) -> list[Array]:
    return [leaf.at[row].set(value) for leaf, value in zip(leaves, values, strict=True)]
