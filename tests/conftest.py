import os
from pathlib import Path

import pytest

# Two simulated devices, so that data parallelism and the stream pool are really exercised.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
# Parity is checked in full precision, on accelerators too.
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's videos, annotations and weights."""
    if not os.environ.get("PRAVIC_TEST_DATA"):
        pytest.skip("PRAVIC_TEST_DATA is not set")
    return Path(os.environ["PRAVIC_TEST_DATA"]).resolve()
