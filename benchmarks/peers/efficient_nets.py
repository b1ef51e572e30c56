"""The four efficient networks at width 1, in PyTorch, under the names that their checkpoints use."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from praviC_jax.networks.mobilenet_v2 import STAGES


def _conv(inputs: int, outputs: int, kernel: int = 1, stride: int | tuple = 1, groups: int = 1, bias: bool = False):
    return nn.Conv3d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=bias), nn.BatchNorm3d(outputs)


def _depthwise(channels: int, stride: int):
    return _conv(channels, channels, 3, stride, channels)


def _pool() -> nn.Module:
    return nn.MaxPool3d(3, 2, 1)


def _network(head: nn.Module | None, **body: nn.Module) -> nn.Sequential:
    pool = nn.Sequential(nn.AdaptiveAvgPool3d(1), nn.Flatten())
    return nn.Sequential(OrderedDict(**body, mean=pool, **({"classifier": head} if head else {})))


def _linear(features: int, classes: int) -> nn.Module:
    return nn.Sequential(nn.Identity(), nn.Linear(features, classes))


def shuffle(x: Tensor, groups: int) -> Tensor:
    return x.unflatten(1, (groups, -1)).transpose(1, 2).flatten(1, 2)


class Fire(nn.Module):
    def __init__(self, inputs: int, squeezed: int, bypass: bool) -> None:
        super().__init__()
        self.bypass = bypass
        self.squeeze, self.squeeze_bn = _conv(inputs, squeezed, bias=True)
        self.expand1x1, self.expand1x1_bn = _conv(squeezed, 4 * squeezed, bias=True)
        self.expand3x3, self.expand3x3_bn = _conv(squeezed, 4 * squeezed, 3, bias=True)

    def forward(self, x: Tensor) -> Tensor:
        y = self.squeeze_bn(self.squeeze(x)).relu_()
        y = torch.cat([self.expand1x1_bn(self.expand1x1(y)), self.expand3x3_bn(self.expand3x3(y))], 1)
        return (x + y if self.bypass else y).relu_()


def squeezenet(classes: int) -> nn.Sequential:
    features, inputs = nn.Sequential(*_conv(3, 64, 3, (1, 2, 2), bias=True), nn.ReLU(True)), 64
    for squeezed in (16, 32, 48, 64):
        features.extend([_pool(), Fire(inputs, squeezed, False), Fire(8 * squeezed, squeezed, True)])
        inputs = 8 * squeezed
    class_map = nn.Sequential(nn.Identity(), nn.Conv3d(inputs, classes, 1), nn.ReLU(True))
    return _network(None, features=features, classifier=class_map)


class ShuffleUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(inputs, outputs // 4, groups=1 if inputs == 24 else 3)
        self.conv2, self.bn2 = _depthwise(outputs // 4, stride)
        self.conv3, self.bn3 = _conv(outputs // 4, outputs - inputs if stride > 1 else outputs, groups=3)
        self.pool = nn.AvgPool3d((2, 3, 3), 2, (0, 1, 1)) if stride > 1 else None

    def forward(self, x: Tensor) -> Tensor:
        y = shuffle(self.bn1(self.conv1(x)).relu_(), 3)
        y = self.bn3(self.conv3(self.bn2(self.conv2(y))))
        return (torch.cat([y, self.pool(x)], 1) if self.pool else x + y).relu_()


def shufflenet(classes: int) -> nn.Sequential:
    def stage(inputs: int, outputs: int, units: int) -> nn.Module:
        return nn.Sequential(
            ShuffleUnit(inputs, outputs, 2), *(ShuffleUnit(outputs, outputs, 1) for _ in range(units - 1))
        )

    stem = nn.Sequential(*_conv(3, 24, 3, (1, 2, 2)), nn.ReLU(True), _pool())
    stages = {"layer1": stage(24, 240, 4), "layer2": stage(240, 480, 8), "layer3": stage(480, 960, 4)}
    return _network(_linear(960, classes), conv1=stem, **stages)


class ShuffleUnitV2(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        half = outputs // 2
        side = [*_depthwise(inputs, stride), *_conv(inputs, half), nn.ReLU(True)]
        self.banch1 = nn.Sequential(*side) if stride > 1 else None
        mix = _conv(inputs if stride > 1 else half, half)
        self.banch2 = nn.Sequential(*mix, nn.ReLU(True), *_depthwise(half, stride), *_conv(half, half), nn.ReLU(True))

    def forward(self, x: Tensor) -> Tensor:
        side, x = (self.banch1(x), x) if self.banch1 else x.chunk(2, 1)
        return shuffle(torch.cat([side, self.banch2(x)], 1), 2)


def shufflenet_v2(classes: int) -> nn.Sequential:
    features, inputs = nn.Sequential(), 24
    for outputs, units in (116, 4), (232, 8), (464, 4):
        for index in range(units):
            features.append(ShuffleUnitV2(inputs, outputs, 1 if index else 2))
            inputs = outputs
    stem = nn.Sequential(*_conv(3, 24, 3, (1, 2, 2)), nn.ReLU(True), _pool())
    last = nn.Sequential(*_conv(inputs, 1024), nn.ReLU(True))
    return _network(_linear(1024, classes), conv1=stem, features=features, conv_last=last)


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        super().__init__()
        inner = inputs * expansion
        expand = [*_conv(inputs, inner), nn.ReLU6(True)] if expansion > 1 else []
        self.conv = nn.Sequential(*expand, *_depthwise(inner, stride), nn.ReLU6(True), *_conv(inner, outputs))
        self.residual = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(x) if self.residual else self.conv(x)


def mobilenet_v2(classes: int) -> nn.Sequential:
    features, inputs = nn.Sequential(nn.Sequential(*_conv(3, 32, 3, (1, 2, 2)), nn.ReLU6(True))), 32
    for expansion, outputs, repeats, stride in STAGES:
        for index in range(repeats):
            features.append(InvertedResidual(inputs, outputs, 1 if index else stride, expansion))
            inputs = outputs
    features.append(nn.Sequential(*_conv(inputs, 1280), nn.ReLU6(True)))
    return _network(_linear(1280, classes), features=features)
