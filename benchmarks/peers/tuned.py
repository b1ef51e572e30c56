"""The tuned peers: a causal step with explicit state, which stays in rings of buffers that are never copied."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import fx

from benchmarks.peers.runtimes import Runtime
from benchmarks.peers.staged_step import Stage, Total, cut, flat_network, layer_of
from benchmarks.peers.states import CLASSES, FAMILIES
from benchmarks.peers.x3d_step import SETTLING_FRAMES, Step, turn
from weights_import.checkpoint import State


class TunedX3D:
    """Owns the buffers, and has one call ready for each turn of their rings, with every buffer already bound."""

    def __init__(
        self,
        family: str,
        state: State,
        batch: int,
        runtime: type[Runtime],
        device: str = "cpu",
        history: str = "sums",
        threads: int | None = None,
        size: int = FAMILIES["x3d_m"].size,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        assert family == "x3d_m"
        self.step = Step(state, history).to(device, dtype)
        self.frames = torch.zeros(batch, size, size, 3, dtype=torch.uint8, device=device)
        self.logits = torch.zeros(batch, CLASSES, device=device)
        self.rings = self.step.rings(self.frames)
        period = math.lcm(*(len(buffers) // writes for buffers, writes in self.rings))
        turns = [turn(self.rings, step) for step in range(period)]
        self.runtime = runtime(self.step, [self.frames, *turns[0][0]], threads)
        self.calls = [self.runtime.bind([self.frames, *read], [self.logits, *written]) for read, written in turns]
        self.count = 0

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        self.runtime.load(self.frames, frames)
        if self.count == 0:  # Stands in for first-frame replication, so that the step itself needs no branch.
            for _ in range(SETTLING_FRAMES):
                self.advance()
            for buffers, _ in self.rings[-2:]:
                torch._foreach_zero_(buffers)
        self.advance()
        return self.logits.cpu().numpy().copy()

    def advance(self) -> None:
        self.calls[self.count % len(self.calls)]()
        self.count += 1


class TunedStages:
    """Any other network, on a CPU. Each stage is a graph of its own, and runs only on the frames that it is due."""

    def __init__(
        self,
        family: str,
        state: State,
        batch: int,
        runtime: type[Runtime],
        threads: int | None = None,
        size: int | None = None,
    ) -> None:
        size = size or FAMILIES[family].size
        self.network = flat_network(family, state)
        stages, self.periods = cut(self.network)
        self.frames = torch.zeros(batch, size, size, 3, dtype=torch.uint8)
        first, *_, last = self.periods
        taps = [(last, 0), *(tap for stage in stages for tap in stage.reads)]
        lags = dict(sorted(taps, key=lambda tap: tap[1]))  # Each node's longest.
        values = self.first_step()
        self.rings = {node: values[node].new_zeros(lag + 1, *values[node].shape) for node, lag in lags.items()}
        self.frames, self.logits = self.rings[first][0], self.rings[last][0]
        self.calls = {stage.period: self.bind(stage, runtime, threads) for stage in stages}
        self.count = 0

    def first_step(self) -> dict[fx.Node, torch.Tensor]:
        """Returns each node's value in a stream that has shown the current frames for ever."""
        interpreter = fx.Interpreter(self.network, garbage_collect_values=False)
        interpreter.run(self.frames)
        return interpreter.env

    def bind(self, stage: Stage, runtime: type[Runtime], threads: int | None) -> list[Callable[[], object]]:
        """Returns one call for each turn of the rings that a stage touches."""

        def buffer(step: int, node: fx.Node, lag: int = 0) -> torch.Tensor:
            ring = self.rings[node]
            return ring[(step * stage.period // self.periods[node] - lag) % len(ring)]

        touched = [*stage.writes, *(node for node, _ in stage.reads)]
        turns = [
            ([buffer(step, *tap) for tap in stage.reads], [buffer(step, node) for node in stage.writes])
            for step in range(math.lcm(*(len(self.rings[node]) for node in touched)))
        ]
        compiled = runtime(stage.module, [tensor.clone() for tensor in turns[0][0]], threads)
        return [compiled.bind(read, written) for read, written in turns]

    def __call__(self, frames: np.ndarray) -> np.ndarray | None:
        Runtime.load(self.frames, frames)
        if self.count == 0:  # First-frame replication, so that the graphs themselves need no branch.
            values = self.first_step()
            for node, ring in self.rings.items():
                ring[:] = 0 if isinstance(layer_of(self.network, node), Total) else values[node]
        count, self.count = self.count, self.count + 1
        for period, calls in self.calls.items():
            if count % period:
                return None
            calls[count // period % len(calls)]()
        return self.logits.numpy().copy()
