"""Each network rebuilt from the modules of continual-inference, with batch norm folded.

That library gives the offline network's features, late. Its converter handles plain sequences, so the blocks with
branches are put together here.
"""

import collections
import functools
import logging
from collections.abc import Callable, Iterator

import continual as co
import numpy as np
import torch
from pytorchvideo.models.resnet import ResBlock
from torch import Tensor, nn
from torchvision.models.video.resnet import BasicBlock
from torchvision.models.video.s3d import SepInceptionBlock3D

from benchmarks.peers.efficient_nets import Fire, InvertedResidual, ShuffleUnit, ShuffleUnitV2, shuffle
from benchmarks.peers.states import CLIP_FRAMES, FAMILIES
from benchmarks.peers.torch_models import body_and_head, clip_model, fold_norms, normalise
from weights_import.checkpoint import State

logging.getLogger("continual.conv").setLevel(logging.ERROR)  # It warns of every temporal stride.


class Continual:
    """Answers once its delay has passed, from the mean of the last 16 frames' features."""

    def __init__(self, family: str, state: State, batch: int, device: str = "cpu", channels_last: bool = False) -> None:
        layout = torch.channels_last_3d if channels_last else torch.contiguous_format
        body, self.head = body_and_head(family, fold_norms(clip_model(family, state)).to(device))
        self.body = _chain(body).eval().to(device, memory_format=layout)
        self.device = device
        self.features: collections.deque[Tensor] = collections.deque(maxlen=CLIP_FRAMES // FAMILIES[family].stride)

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray) -> np.ndarray | None:
        maps = self.step(normalise(frames, self.device))
        if maps is None:
            return None
        self.features.append(maps.mean((2, 3)))
        return self.head(torch.stack(tuple(self.features)).mean(0)[..., None, None, None]).cpu().numpy()

    def step(self, x: Tensor) -> Tensor | None:
        return self.body.forward_step(x)


class ContinualInternals(Continual):
    """Calls the library's private step, which skips `forward_step`'s switching of every module's call mode."""

    state = None

    def step(self, x: Tensor) -> Tensor | None:
        maps, self.state = self.body._forward_step(x, self.state)
        return maps


def _chain(*parts: nn.Module | Callable | None) -> co.Sequential:
    steps = [step for part in parts for step in _steps(part)]
    return co.Sequential(*steps or [co.Delay(0)])


def _join(*branches: co.Sequential, reduce: str) -> co.BroadcastReduce:
    # Delays go in front. The library puts them behind, which is wrong for a branch with a stride.
    longest = max(branch.delay for branch in branches)
    aligned = [_chain(co.Delay(longest - b.delay), b) if b.delay < longest else b for b in branches]
    return co.BroadcastReduce(*aligned, reduce=reduce, auto_delay=False)


def _steps(part: nn.Module | Callable | None) -> Iterator[nn.Module]:
    match part:
        case None | nn.Identity():
            pass
        case co.BroadcastReduce() | co.Delay():
            yield part
        case nn.Sequential():
            for child in part:
                yield from _steps(child)
        case co.CoModule():
            yield part
        case nn.Conv3d():
            yield co.Conv3d.build_from(part)
        case nn.MaxPool3d() | nn.AvgPool3d():
            yield co.continual(part)
        case _ if (rebuilt := _rebuild(part)) is not None:
            yield from rebuilt
        case _:  # Activations, shuffles, and squeeze-and-excitation, which sees one frame at a time.
            yield co.Lambda(part, takes_time=isinstance(part, nn.Module))


def _rebuild(block: nn.Module | Callable) -> co.Sequential | None:
    match block:
        case ResBlock():
            return _chain(
                _join(_chain(*block.branch2.children()), _chain(block.branch1_conv), reduce="sum"), torch.relu_
            )
        case BasicBlock():
            return _chain(_join(_chain(block.conv1, block.conv2), _chain(block.downsample), reduce="sum"), torch.relu_)
        case SepInceptionBlock3D():
            return _chain(_join(*map(_chain, block.children()), reduce="concat"))
        case Fire():
            expand = _join(_chain(block.expand1x1), _chain(block.expand3x3), reduce="concat")
            main = _chain(block.squeeze, torch.relu_, expand)
            return _chain(_join(main, _chain(), reduce="sum") if block.bypass else main, torch.relu_)
        case ShuffleUnit():
            main = _chain(block.conv1, torch.relu_, functools.partial(shuffle, groups=3), block.conv2, block.conv3)
            return _chain(_join(main, _chain(block.pool), reduce="concat" if block.pool else "sum"), torch.relu_)
        case ShuffleUnitV2():
            side = _chain(block.banch1 or (lambda x: x.chunk(2, 1)[0]))
            main = _chain(None if block.banch1 else lambda x: x.chunk(2, 1)[1], block.banch2)
            return _chain(_join(side, main, reduce="concat"), functools.partial(shuffle, groups=2))
        case InvertedResidual():
            return _chain(_join(_chain(block.conv), _chain(), reduce="sum") if block.residual else block.conv)
    return None
