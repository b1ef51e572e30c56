"""Lip reading from scratch: a five-block X3D names the digit in 20 frames of a GRID speaker's mouth.

python -m praviC_jax.main --config=configs/grid_digits.py --config.data.root=grid/digits.csv
"""

from ml_collections import ConfigDict

from praviC_jax.commands.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.mode = "train"
    config.network.update(name="X3D", width=2.0, depth=1.0, stages=(1, 2, 2), hidden=512, dropout=0.0)
    config.preprocessing.update(size=32, resize=(46,), fps=25.0)
    config.data.update(frames=20, shift=0.04, flip=True)  # A mouth says the same in a mirror.
    config.train.update(loss="per_class", lam=0.1, epochs=40, batch_size=8, learning_rate=1.5e-3, weight_decay=0.05)
    config.train.validate_every = 5
    config.sweep.update(lambdas=(1.0, 0.5, 0.1), seeds=(0, 1), baseline_lambdas=(1.0,))
    return config
