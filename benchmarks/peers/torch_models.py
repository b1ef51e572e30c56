"""Each family's original clip model in PyTorch, from [batch, 3, time, size, size] to logits."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from benchmarks.peers import efficient_nets
from benchmarks.peers.states import CLASSES, MEAN, STD
from weights_import.checkpoint import State


def clip_model(family: str, state: State) -> nn.Module:
    """Returns the network in evaluation mode. Its head averages over a map of any size."""
    if family == "x3d_m":
        from pytorchvideo.models.x3d import create_x3d

        model = create_x3d(model_num_class=CLASSES, head_activation=None)
        model.blocks[-1].pool.pool = nn.AdaptiveAvgPool3d(1)
    elif hasattr(efficient_nets, family):
        model = getattr(efficient_nets, family)(CLASSES)
    else:
        from torchvision.models import video

        model = getattr(video, family)(num_classes=CLASSES)
        model.avgpool = nn.AdaptiveAvgPool3d(1)
    model.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
    return model.eval()


def fold_norms(model: nn.Module) -> nn.Module:
    """Folds each batch norm into the convolution whose output it takes, and leaves an identity in its place."""
    makers: dict[Tensor, nn.Conv3d] = {}
    pairs: dict[nn.Module, nn.Conv3d] = {}

    def watch(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        if isinstance(module, nn.Conv3d):
            makers[output] = module
        elif isinstance(module, nn.BatchNorm3d):
            pairs[module] = makers[inputs[0]]

    with torch.no_grad(), nn.modules.module.register_module_forward_hook(watch):
        model(torch.zeros(1, 3, 16, 48, 48))
    for name, module in list(model.named_modules()):
        if module in pairs:
            conv, fused = pairs[module], fuse_conv_bn_eval(pairs[module], module)
            conv.weight, conv.bias = fused.weight, fused.bias
            model.set_submodule(name, nn.Identity())
    return model.requires_grad_(False)


def body_and_head(family: str, model: nn.Module) -> tuple[nn.Sequential, nn.Sequential]:
    """Splits a clip model at its global mean. The head takes [batch, features, 1, 1, 1]."""
    if family == "x3d_m":
        stem, *stages, head = model.blocks
        pool = head.pool
        body = [stem.conv.conv_t, stem.conv.conv_xy, stem.norm, stem.activation]
        body += [*(block for stage in stages for block in stage.res_blocks), pool.pre_conv, pool.pre_norm, pool.pre_act]
        return nn.Sequential(*body), nn.Sequential(pool.post_conv, pool.post_act, nn.Flatten(), head.proj)
    names, parts = zip(*model.named_children(), strict=True)
    mean = names.index("mean" if "mean" in names else "avgpool")
    flatten_first = [] if family == "s3d" else [nn.Flatten()]  # S3D classifies with a convolution.
    return nn.Sequential(*parts[:mean]), nn.Sequential(*flatten_first, *parts[mean + 1 :], nn.Flatten())


def normalise(frames: np.ndarray | Tensor, device: str | torch.device) -> Tensor:
    """Turns uint8 [batch, size, size, 3] into the networks' [batch, 3, size, size]."""
    return torch.as_tensor(frames, device=device).permute(0, 3, 1, 2).float() * (1 / (255 * STD)) - MEAN / STD
