import flax.linen as nn
import pytest
from tiny import model_of

import praviC_jax as pv
from praviC_jax.layers import Conv

LAYERS = {
    "a convolution over time": lambda: nn.Conv(3, (3, 1, 1, 1)),
    "a norm over the batch": lambda: nn.GroupNorm(1),
    "a mean over time": lambda: lambda x: x - x.mean(0),
    "a stride of its own": lambda: lambda x: x[::2],
    "a norm over channels": nn.LayerNorm,
}


class Mixing(pv.ConvNetwork):
    layer: str = ""

    def setup(self):
        self.blocks = [Conv(3, (2, 1, 1)), LAYERS[self.layer](), nn.relu]
        self.head = nn.Dense(self.classes)


@pytest.mark.parametrize("layer", list(LAYERS)[:-1])
def test_a_network_that_would_stream_wrongly_is_refused(layer, tmp_path):
    with pytest.raises(pv.InputError, match="by itself"):
        pv.save(model_of(Mixing(2, layer=layer), 4), tmp_path / "model")


def test_flax_layers_that_keep_to_one_frame_are_welcome(tmp_path):
    network = Mixing(2, layer="a norm over channels")
    pv.save(model_of(network, 4), tmp_path / "model")
    assert pv.load(tmp_path / "model").network == network
