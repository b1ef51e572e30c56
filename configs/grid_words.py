"""Lip reading as online action detection, from scratch: which of 51 words is a GRID speaker saying now?

python -m praviC_jax.main --config=configs/grid_words.py --config.data.root=grid/words.csv
python -m praviC_jax.main --config=configs/grid_words.py:x3d --config.data.root=grid/words.csv
"""

from ml_collections import ConfigDict

from praviC_jax.commands.config import default_config, variant

E2E_LOAD = {
    "name": "E2ELoad",
    "chunk_length": 3,
    "chunk_frames": (0, 1, 2),
    "width": 32,
    "patch_stride": 8,
    "kv_stride": 2,
    "buffer_strides": (2,),
    "short_strides": (1, 1),
    "long_strides": (1,),
    "long_time_strides": (2,),
    "short_chunks": 8,
    "long_chunks": 4,
    "history_stride": 4,
    "fusion_after": 0,
    "drop_path": 0.0,
    "dropout": 0.0,
    "fan_in": True,
}
X3D = {"name": "X3D", "width": 1.3, "depth": 1.0, "stages": (1, 2, 2), "hidden": 256, "dropout": 0.0}

# The network, the epochs and the learning rate.
VARIANTS = {"e2e_load": (E2E_LOAD, 20, 2e-3), "x3d": (X3D, 8, 2e-3)}


def get_config(name: str = "e2e_load") -> ConfigDict:
    network, epochs, rate = variant(name, VARIANTS)
    config = default_config()
    config.mode = "train"
    config.network.update(network)
    config.preprocessing.update(size=32, resize=(46,), fps=25.0)
    config.data.update(frames=36, shift=0.05)
    config.train.update(loss="per_frame", head_frames=2, epochs=epochs, batch_size=16, validate_every=5)
    config.train.update(learning_rate=rate, weight_decay=0.05, clip_norm=1.0)
    return config
