"""The causal step of any network but X3D: its folded clip model on 2D tensors, cut at each stride in time.

A layer that reads several steps becomes a `Window`, whose past inputs come from outside. So all state is explicit.
"""

import functools
from typing import NamedTuple

import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F

from benchmarks.peers.torch_models import body_and_head, clip_model, fold_norms, normalise
from weights_import.checkpoint import State

#: A node's value, so many of its own steps ago.
Tap = tuple[fx.Node, int]


class Window(nn.Module):
    """Combines the last `span` steps, oldest first. A lone step stands for all, as at the start of a stream."""

    def __init__(self, layer: nn.Conv3d | nn.MaxPool3d | nn.AvgPool3d) -> None:
        super().__init__()
        self.layer, self.span, self.stride = layer, _triple(layer.kernel_size)[0], _triple(layer.stride)[0]
        if isinstance(layer, nn.Conv3d):
            taps = layer.weight.unbind(2)
            # Joining taps along channels copies them, which is cheap only for the three colours.
            weights = [torch.cat(taps, 1)] if layer.in_channels == 3 else taps
            self.convs = nn.ModuleList(_conv(layer, weight, bias=not tap) for tap, weight in enumerate(weights))

    def forward(self, *steps: Tensor) -> Tensor:
        steps *= self.span // len(steps)
        if isinstance(self.layer, nn.MaxPool3d):
            return functools.reduce(torch.maximum, steps)
        if isinstance(self.layer, nn.AvgPool3d):
            return functools.reduce(torch.add, steps) / self.span
        if len(self.convs) < self.span:
            steps = (torch.cat(steps, 1),)
        return functools.reduce(torch.add, [conv(step) for conv, step in zip(self.convs, steps, strict=True)])


class Normalise(nn.Module):
    def forward(self, frames: Tensor) -> Tensor:
        return normalise(frames, "cpu")


class Total(nn.Module):
    """The running sum of the features. One more channel counts them."""

    def forward(self, maps: Tensor, past: Tensor | float = 0.0) -> Tensor:
        return F.pad(F.adaptive_avg_pool2d(maps, 1), (0, 0, 0, 0, 0, 1), value=1.0) + past


class Mean(nn.Module):
    def forward(self, total: Tensor) -> Tensor:
        return total[:, :-1] / total[:, -1:]


def _triple(size: int | tuple) -> tuple:
    return size if isinstance(size, tuple) else (size,) * 3


def _conv(conv: nn.Conv3d, weight: Tensor, bias: bool = True) -> nn.Conv2d:
    geometry = (conv.kernel_size[1:], conv.stride[1:], conv.padding[1:])
    flat = nn.Conv2d(conv.groups * weight.shape[1], len(weight), *geometry, groups=conv.groups, device="meta")
    flat.weight, flat.bias = nn.Parameter(weight.contiguous()), conv.bias if bias else None
    return flat


def _flatten(layer: nn.Conv3d | nn.MaxPool3d | nn.AvgPool3d) -> nn.Module:
    kernel, stride, padding = map(_triple, (layer.kernel_size, layer.stride, layer.padding))
    per_frame = kernel[0] == stride[0] == 1
    if isinstance(layer, nn.Conv3d):
        return _conv(layer, layer.weight[:, :, 0]) if per_frame else Window(layer)
    pool = (nn.MaxPool2d if isinstance(layer, nn.MaxPool3d) else nn.AvgPool2d)(kernel[1:], stride[1:], padding[1:])
    return pool if per_frame else nn.Sequential(pool, Window(layer))  # Space first, which leaves less to keep.


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, Window | Normalise | Total) or super().is_leaf_module(module, name)


def flat_network(family: str, state: State) -> fx.GraphModule:
    """Returns the network from uint8 frames to logits. Called as it is, it takes a stream's first step."""
    body, head = body_and_head(family, fold_norms(clip_model(family, state)))
    network = nn.Sequential(Normalise(), body, Total(), Mean(), head)
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Conv3d | nn.MaxPool3d | nn.AvgPool3d):
            network.set_submodule(name, _flatten(layer))
    return fx.GraphModule(network, _Tracer().trace(network)).eval().requires_grad_(False)


class Stage(NamedTuple):
    """The layers that run on every `period`-th frame. `module` takes `reads` and returns `writes`."""

    period: int
    module: fx.GraphModule
    reads: list[Tap]
    writes: list[fx.Node]


def layer_of(network: fx.GraphModule, node: fx.Node) -> nn.Module | None:
    return network.get_submodule(node.target) if node.op == "call_module" else None


def cut(network: fx.GraphModule) -> tuple[list[Stage], dict[fx.Node, int]]:
    """Returns the stages in order, and each node's period. A strided layer belongs to the slower stage."""
    frames, *nodes, _ = network.graph.nodes
    periods, taps = {frames: 1}, {}
    for node in nodes:
        layer, source = layer_of(network, node), node.all_input_nodes[0]
        periods[node] = periods[source] * (layer.stride if isinstance(layer, Window) else 1)
        if isinstance(layer, Window):
            taps[node] = [(source, lag) for lag in reversed(range(layer.span))]
        elif isinstance(layer, Total):
            taps[node] = [(source, 0), (node, 1)]
    kept = {source for node in taps for source, lag in taps[node] if lag or periods[source] < periods[node]}
    kept.add(nodes[-1])

    def stage(period: int) -> Stage:
        own = [node for node in nodes if periods[node] == period]
        wanted = (tap for node in own for tap in taps.get(node, [(source, 0) for source in node.all_input_nodes]))
        reads = [(source, lag) for source, lag in dict.fromkeys(wanted) if lag or source not in own]
        graph, writes = fx.Graph(), [node for node in own if node in kept]
        values = {(source, lag): graph.placeholder(f"{source.name}_lag{lag}") for source, lag in reads}
        for node in own:
            if node in taps:
                values[node, 0] = graph.call_module(node.target, tuple(values[tap] for tap in taps[node]))
            else:
                values[node, 0] = graph.node_copy(node, lambda source: values[source, 0])
        graph.output(tuple(values[node, 0] for node in writes))
        return Stage(period, fx.GraphModule(network, graph).eval(), reads, writes)

    return [stage(period) for period in sorted(set(periods.values()))], periods
