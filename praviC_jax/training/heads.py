"""Starting weights: fresh ones, or pretrained ones under a new head."""

from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from praviC_jax.model import Model
from praviC_jax.networks.network import Network, Variables


def fresh_variables(network: Network, size: int, seed: int) -> Variables:
    # The default generator takes far longer to compile, once for each shape of weight.
    key = jax.random.key(seed, impl="unsafe_rbg")
    return jax.device_get(jax.jit(network.initialise, static_argnums=1)(key, size))


def with_new_head(
    model: Model, classes: tuple[str, ...], score: str, shares: np.ndarray, seed: int
) -> tuple[Model, Any]:
    """Returns `model` for other classes, and a tree that marks its new parameters. Without weights, all are fresh.

    The head is whatever changes shape with the number of classes. Sigmoids start at each class's share of the clips.
    """
    network = model.network.with_new_head(len(classes), score)
    fresh = flatten_dict(fresh_variables(network, model.size, seed))
    wider = flatten_dict(network.clone(classes=len(classes) + 1).outline(model.size))
    head = {path: value for path, value in fresh.items() if value.shape != wider[path].shape}
    if score == "sigmoid":
        prior = np.clip(shares, 1e-4, 1 - 1e-4)
        head |= {path: np.log(prior / (1 - prior)).astype(np.float32) for path in head if path[-1] == "bias"}
    variables = unflatten_dict(fresh | flatten_dict(model.variables) | head)
    is_new = unflatten_dict({path: path in head for path in fresh})["params"] if model.variables else None
    return model.replace(variables=variables, network=network, classes=classes, score=score), is_new
