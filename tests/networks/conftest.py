import jax
import pytest


@pytest.fixture
def quick_compilation():
    """For programs that run once, whose machine code is not worth optimising."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
