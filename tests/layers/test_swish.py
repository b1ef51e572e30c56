import jax
import numpy as np
import pytest
from scipy.special import expit

from praviC_jax.layers import swish as swish_module
from praviC_jax.layers.swish import swish

X = np.concatenate([np.linspace(-30, 30, 60_001), [-1e30, -1e4, 1e4, 1e30]]).astype(np.float32)


@pytest.mark.parametrize("on_cpu", [True, False])
def test_swish_and_its_slope_are_exact_to_float32(on_cpu, monkeypatch):
    monkeypatch.setattr(swish_module, "on_cpu", lambda: on_cpu)
    sigmoid = expit(X.astype(np.float64))
    values, slopes = jax.jvp(swish, (X,), (np.ones_like(X),))
    np.testing.assert_allclose(values, X * sigmoid, rtol=5e-7, atol=5e-6)
    np.testing.assert_allclose(slopes, sigmoid + X * sigmoid * (1 - sigmoid), atol=1e-5)


def test_swish_hides_no_nan():
    assert np.isnan(swish(np.full(64, np.nan, np.float32))).all()
