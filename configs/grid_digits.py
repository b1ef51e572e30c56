"""Lip reading from scratch: a five-block X3D names the digit in 20 frames of a GRID speaker's mouth.

python -m praviC_jax.main --config=configs/grid_digits.py --config.data.root=grid/digits.csv
"""

from ml_collections import ConfigDict

from praviC_jax.commands.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.mode = "train"
    config.network.update(name="X3D", width=1.3, depth=1.0, stages=(1, 2, 2), hidden=256, dropout=0.2)
    config.preprocessing.update(size=48, fps=25.0)
    # A mouth says the same in a mirror.
    config.data.update(frames=20, flip=True, shift=0.06, scale_jitter=0.08, brightness=0.05, contrast=0.1)
    config.train.update(loss="per_class", lam=0.1, epochs=30, batch_size=16, learning_rate=5e-3, weight_decay=0.05)
    config.train.validate_every = 5
    return config
