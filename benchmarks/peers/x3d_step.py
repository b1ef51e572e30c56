"""X3D-M's causal step by hand in PyTorch: 2D convolutions, batch norm folded, and all state explicit."""

import itertools
from collections.abc import Iterator
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.peers.torch_models import clip_model, fold_norms, normalise
from praviC_jax.layers.backend import channel_multiple
from weights_import.checkpoint import State

Buffer = TypeVar("Buffer")

#: After this many copies of one frame, the state is that of a stream which has shown it for ever.
SETTLING_FRAMES = 4 + 2 * 26


def _flat(conv: nn.Conv3d, tap: int = 0, bias: bool = True, pad_in: bool = False, pad_out: bool = False) -> nn.Conv2d:
    """One time tap of a convolution. Padded channels are zeros, up to the multiple that fast kernels want."""
    outputs, inputs = conv.weight.shape[:2]
    more_in, more_out = pad_in * (-inputs % channel_multiple()), pad_out * (-outputs % channel_multiple())
    weight = F.pad(conv.weight[:, :, tap], (0, 0, 0, 0, 0, more_in, 0, more_out))
    groups = len(weight) if conv.groups > 1 else 1
    geometry = (conv.kernel_size[1:], conv.stride[1:], conv.padding[1:])
    flat = nn.Conv2d(groups * weight.shape[1], len(weight), *geometry, groups=groups, bias=False)
    flat.weight = nn.Parameter(weight)
    if bias and conv.bias is not None:
        flat.bias = nn.Parameter(F.pad(conv.bias, (0, more_out)))
    return flat


class Temporal(nn.Module):
    """A depthwise convolution over time. It keeps either partial `sums` of its outputs or its past `inputs`."""

    def __init__(self, conv: nn.Conv3d, history: str, pad: bool) -> None:
        super().__init__()
        span = conv.kernel_size[0]
        self.taps = nn.ModuleList(_flat(conv, tap, bias=tap == span - 1, pad_out=pad) for tap in range(span))
        self.history, self.reads, self.writes = history, span - 1, span - 1 if history == "sums" else 1

    def forward(self, x: Tensor, old: Iterator[Tensor] | None, new: list[Tensor]) -> Tensor:
        first, *later = self.taps
        if old is None:  # Only the shapes are wanted.
            new += [first(x) if self.history == "sums" else x] * self.writes
            return first(x)
        past = list(itertools.islice(old, self.reads))
        if self.history == "sums":
            *kept, y = first(x), *(tap(x) + partial for tap, partial in zip(later, past, strict=True))
            new += kept
            return y
        new.append(x)
        y = first(past[0])
        for tap, step in zip(later, [*past[1:], x], strict=True):
            y = tap(step) + y
        return y


class Block(nn.Module):
    def __init__(self, block: nn.Module, history: str) -> None:
        super().__init__()
        main, excitation = block.branch2, block.branch2.norm_b[1]
        self.expand = _flat(main.conv_a, pad_out=True)
        self.depthwise = Temporal(main.conv_b, history, pad=True)
        self.gate = None
        if not isinstance(excitation, nn.Identity):
            squeeze, excite = _flat(excitation.block[0], pad_in=True), _flat(excitation.block[2], pad_out=True)
            self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), squeeze, nn.ReLU(), excite, nn.Sigmoid())
        self.project = _flat(main.conv_c, pad_in=True)
        self.shortcut = _flat(block.branch1_conv) if block.branch1_conv else nn.Identity()

    def forward(self, x: Tensor, old: Iterator[Tensor] | None, new: list[Tensor]) -> Tensor:
        y = self.depthwise(self.expand(x).relu(), old, new)
        y = y * self.gate(y) if self.gate else y
        return (self.project(F.silu(y)) + self.shortcut(x)).relu()


class Step(nn.Module):
    """`step(frames, *state)` returns `(logits, *written)`. The state ends with the head's feature sum and count."""

    def __init__(self, state: State, history: str = "sums") -> None:
        super().__init__()
        stem, *stages, head = fold_norms(clip_model("x3d_m", state)).blocks
        self.spatial = _flat(stem.conv.conv_t)
        self.temporal = Temporal(stem.conv.conv_xy, history, pad=False)
        self.blocks = nn.ModuleList(Block(block, history) for stage in stages for block in stage.res_blocks)
        self.last, self.classifier = _flat(head.pool.pre_conv), head.proj
        self.hidden = nn.Parameter(head.pool.post_conv.weight.flatten(1))
        self.eval().requires_grad_(False)

    def forward(self, frames: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        old, new = iter(state) if state else None, []
        x = normalise(frames, frames.device).to(self.spatial.weight.dtype)
        x = self.temporal(self.spatial(x), old, new).relu()
        for block in self.blocks:
            x = block(x, old, new)
        total = F.adaptive_avg_pool2d(self.last(x).relu(), 1).flatten(1).float()
        count = torch.ones(1, device=frames.device)
        if state:
            total, count = total + state[-2], count + state[-1]
        hidden = F.linear((total / count).to(x.dtype), self.hidden).relu()
        return self.classifier(hidden).float(), *new, total, count

    def rings(self, frames: Tensor) -> list[tuple[list[Tensor], int]]:
        """Returns zeroed buffers for each stateful layer, and how many of them a step writes. It reads the others."""
        written = iter(self(frames)[1:])
        counts = [(layer.reads, layer.writes) for layer in self.modules() if isinstance(layer, Temporal)]
        rings = []
        for reads, writes in [*counts, (1, 1), (1, 1)]:
            example, *_ = itertools.islice(written, writes)
            rings.append(([torch.zeros(example.shape).to(example) for _ in range(reads + writes)], writes))
        return rings


def turn(rings: list[tuple[list[Buffer], int]], step: int) -> tuple[list[Buffer], list[Buffer]]:
    """Returns the buffers that a step reads and writes. Their roles rotate, so that no state is ever copied."""
    read, written = [], []
    for buffers, writes in rings:
        start = step * writes % len(buffers)
        turned = buffers[start:] + buffers[:start]
        read += turned[:-writes]
        written += turned[-writes:]
    return read, written
