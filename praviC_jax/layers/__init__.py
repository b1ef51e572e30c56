"""Layers over `[time, batch, height, width, channels]` that run on a whole clip or on a stream, with the same code."""

from praviC_jax.layers.convolution import Conv
from praviC_jax.layers.dropout import Dropout
from praviC_jax.layers.norm import BatchNorm
from praviC_jax.layers.pooling import AvgPool, MaxPool, SqueezeExcitation
from praviC_jax.layers.window import Delay

__all__ = ["AvgPool", "BatchNorm", "Conv", "Delay", "Dropout", "MaxPool", "SqueezeExcitation"]
