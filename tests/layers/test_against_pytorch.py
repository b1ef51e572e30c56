"""Each layer against PyTorch, with the time rule applied by hand, over random geometries."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from praviC_jax.layers import AvgPool, Conv, MaxPool, lowering


def to_torch(x):
    return torch.tensor(np.asarray(x)).permute(1, 4, 0, 2, 3)


def from_torch(x):
    return x.detach().permute(2, 0, 3, 4, 1).numpy()


def replicate_front(x, copies):
    return torch.cat([x[:, :, :1]] * copies + [x], 2)


def random_case(seed):
    rng = np.random.default_rng(seed)
    kernel, stride, dilation = (tuple(rng.integers(1, high, 3).tolist()) for high in (4, 4, 3))
    x = rng.normal(size=(rng.integers(1, 9), rng.integers(1, 4), *rng.integers(5, 10, 2), 6)).astype(np.float32)
    return rng, x, kernel, stride, dilation


@pytest.mark.parametrize("seed", range(9))
def test_causal_convolution_and_its_gradients(seed):
    """tensorflow/models#10062: causal padding is right at odd sizes, strides and dilations."""
    rng, x, kernel, stride, dilation = random_case(seed)
    groups = (6, 6, 1, 2)[seed % 4]
    weights = rng.normal(size=(*kernel, 6 // groups, 6)).astype(np.float32)
    reach = [(k - 1) * d for k, d in zip(kernel, dilation, strict=True)]
    inputs = to_torch(x).requires_grad_(), torch.tensor(weights).permute(4, 3, 0, 1, 2).requires_grad_()
    padding = (0, reach[1] // 2, reach[2] // 2)
    expected = F.conv3d(replicate_front(inputs[0], reach[0]), inputs[1], None, stride, padding, dilation, groups)
    expected.sin().sum().backward()

    def run(x, weights):
        y = Conv(6, kernel, stride, dilation=dilation, groups=groups).apply({"params": {"kernel": weights}}, x)
        return jnp.sin(y).sum(), y

    (x_gradient, weight_gradient), y = jax.jit(jax.grad(run, (0, 1), has_aux=True))(x, weights)
    assert len(y) == -(-len(x) // stride[0])
    np.testing.assert_allclose(y, from_torch(expected), atol=1e-4)
    np.testing.assert_allclose(x_gradient, from_torch(inputs[0].grad), atol=1e-4)
    np.testing.assert_allclose(weight_gradient, inputs[1].grad.permute(2, 3, 4, 1, 0), atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_causal_pooling(seed):
    _, x, kernel, stride, _ = random_case(seed)
    padding = (0, kernel[1] // 2, kernel[2] // 2)
    front = replicate_front(to_torch(x), kernel[0] - 1)
    for ours, theirs in ((MaxPool, F.max_pool3d), (AvgPool, F.avg_pool3d)):
        y = jax.jit(ours(kernel, stride, padding).apply)({}, x)
        np.testing.assert_allclose(y, from_torch(theirs(front, kernel, stride, padding)), atol=1e-6)


@pytest.mark.parametrize("groups", [1, 6])
def test_the_accelerator_lowerings_equal_the_cpu_ones(groups, monkeypatch):
    rng = np.random.default_rng(groups)
    x, kernel = rng.normal(size=(9, 2, 7, 6, 6)), rng.normal(size=(3, 3, 2, 6 // groups, 6))
    results = []
    for cpu in (True, False):
        monkeypatch.setattr(lowering, "on_cpu", lambda cpu=cpu: cpu)
        results.append(
            jax.jit(lambda *a: lowering.convolve.__wrapped__(*a, (2, 1, 2), (1, 0), (2, 1, 1), groups))(x, kernel)
        )
    np.testing.assert_allclose(*results, atol=1e-4)
