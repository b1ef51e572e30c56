"""E2E-LOAD (Cao et al., 2023), which labels every moment of an untrimmed stream."""

from praviC_jax.networks.e2e_load.network import E2ELoad

__all__ = ["E2ELoad"]
