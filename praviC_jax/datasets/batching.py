"""From a function that loads one example to prefetched batches, on Grain. It knows nothing of video."""

import os
import sys
from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

import grain
import numpy as np

from praviC_jax.errors import require

Example = TypeVar("Example")
Batch = TypeVar("Batch")

PADDING = -1
_MAX_WORKERS = 16


def shuffled_batches(
    load: Callable[[int, np.random.Generator, int], Example],
    collate: Callable[[Sequence[Example]], Batch],
    count: int,
    *,
    batch_size: int,
    seed: int,
    start_step: int = 0,
    shard: tuple[int, int] = (0, 1),
    workers: int = 0,
) -> Generator[Batch, None, None]:
    """Endless batches of `load(index, rng, epoch)`, with the `count` indices shuffled anew in each epoch.

    The batch at a step depends on the seed and the step alone, so there is no iterator state to save.
    `shard=(i, k)` gives the i-th of k equal, contiguous parts of each batch.
    """
    require(count, "There are no clips to train on. Check the data's splits.")
    require(0 <= seed < 2**32, f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    order = grain.MapDataset.range(count).shuffle(seed).repeat()

    def example(position: int) -> Example:
        return load(order[position], np.random.default_rng([seed, position]), position // count)

    return _batches(example, collate, range(start_step, sys.maxsize // 2**32), batch_size, shard, workers)


def ordered_batches(
    load: Callable[[int], Example],
    collate: Callable[[Sequence[Example]], Batch],
    count: int,
    *,
    batch_size: int,
    shard: tuple[int, int] = (0, 1),
    workers: int = 0,
) -> Generator[Batch, None, None]:
    """Batches of `load(index)` for each index once. `load(PADDING)` fills the last, so all shards get as many."""

    def example(position: int) -> Example:
        return load(position if position < count else PADDING)

    return _batches(example, collate, range(-(-count // max(batch_size, 1))), batch_size, shard, workers)


def _batches(
    example: Callable[[int], Example],
    collate: Callable[[Sequence[Example]], Batch],
    steps: range,
    batch_size: int,
    shard: tuple[int, int],
    workers: int,
) -> Generator[Batch, None, None]:
    part, parts = shard
    require(
        batch_size > 0 and batch_size % parts == 0,
        f"The batch size must be a positive multiple of the number of processes ({parts}), not {batch_size}.",
    )
    if not steps:
        return
    rows = batch_size // parts
    workers = workers or min(os.cpu_count() or 1, _MAX_WORKERS)
    batches = (
        grain.MapDataset.range(steps.start * rows, steps.stop * rows)
        .map(lambda row: example(row // rows * batch_size + part * rows + row % rows))
        .to_iter_dataset(grain.ReadOptions(num_threads=workers, prefetch_buffer_size=2 * max(rows, workers)))
        .batch(rows, batch_fn=collate)
    )
    iterator = iter(batches)
    try:
        yield from iterator
    finally:
        iterator.close()
