"""EgoGesture and Jester with the four efficient networks: Tables 2 and 3 of the PrAViC paper.

    python -m praviC_jax.main --config=configs/gestures.py:jester_shufflenet --config.data.root=jester/
    python -m praviC_jax.main --config=configs/gestures.py:egogesture_squeezenet_early --config.data.root=ego/

A variant is DATA_NETWORK for lambda = 1, DATA_NETWORK_early for 0.9, or DATA_NETWORK_offline for the baseline. The loss
is the paper's Eq. 8 (softmax). Efficient-3DCNNs' Jester weights must be downloaded by hand, into weights/ or to
wherever --config.weights points.
"""

from ml_collections import ConfigDict

from praviC_jax.commands.config import default_config, variant

# Every second frame.
FPS = {"egogesture": 15.0, "jester": 6.0}
# The checkpoint, the number of predictions per clip and the learning rate.
NETWORKS = {
    "squeezenet": ("jester_squeezenet_RGB_16_best.pth", 12, 0.01),
    "shufflenet": ("jester_shufflenet_1.0x_G3_RGB_16_best.pth", 12, 0.1),
    "shufflenetv2": ("jester_shufflenetv2_1.0x_RGB_16_best.pth", 12, 0.1),
    "mobilenetv2": ("jester_mobilenetv2_1.0x_RGB_16_best.pth", 8, 0.05),
}
KINDS = {"": ("causal", 1.0), "_early": ("causal", 0.9), "_offline": ("offline", 1.0)}
VARIANTS = {f"{data}_{net}{kind}": (data, net, kind) for data in FPS for net in NETWORKS for kind in KINDS}


def get_config(name: str = "jester_shufflenet") -> ConfigDict:
    data, network, kind = variant(name, VARIANTS)
    (checkpoint, predictions, rate), (temporal, lam) = NETWORKS[network], KINDS[kind]
    config = default_config()
    config.update(mode="train", weights=f"weights/{checkpoint}", preset="jester", temporal=temporal)
    config.preprocessing.fps = FPS[data]
    # A causal network never reads the 15 frames after its last prediction.
    frames = 16 * predictions - (0 if temporal == "offline" else 15)
    # No mirroring: a swipe to the left would become one to the right.
    config.data.update(format=data, frames=frames, loop=True, train_window="random", eval_window="centre")
    config.train.update(loss="softmax", lam=lam, norm="prefix", new_head=True, epochs=30, batch_size=16)
    config.train.update(optimiser="sgd", momentum=0.9, dampening=0.9, weight_decay=1e-3, learning_rate=rate)
    config.train.update(schedule="plateau", warmup_epochs=0.0)
    return config
