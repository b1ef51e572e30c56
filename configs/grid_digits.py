"""Lip reading from scratch: a five-block X3D names the digit in 20 frames of a GRID speaker's mouth.

python -m praviC_jax.main --config=configs/grid_digits.py --config.data.root=grid/digits.csv
python -m praviC_jax.main --config=configs/grid_digits.py:quick --config.data.root=grid/digits.csv --mode=sweep
"""

from ml_collections import ConfigDict

from praviC_jax.commands.config import default_config, variant

# The width, the head's width, the epochs and the augmentation.
VARIANTS = {
    "full": (2.0, 512, 100, {"shift": 0.1, "scale_jitter": 0.08, "brightness": 0.08, "temporal_jitter": 1}),
    "quick": (1.3, 256, 40, {"shift": 0.05}),
}


def get_config(name: str = "full") -> ConfigDict:
    width, hidden, epochs, augmentation = variant(name, VARIANTS)
    config = default_config()
    config.mode = "train"
    config.network.update(name="X3D", width=width, depth=1.0, stages=(1, 2, 2), hidden=hidden, dropout=0.0)
    config.preprocessing.update(size=32, resize=(46,), fps=25.0)
    config.data.update(frames=20, flip=True, **augmentation)  # A mouth says the same in a mirror.
    config.train.update(loss="per_class", lam=0.1, epochs=epochs, batch_size=8, learning_rate=1.5e-3, weight_decay=0.05)
    config.train.validate_every = 5
    config.sweep.update(lambdas=(1.0, 0.5, 0.1), seeds=(0, 1), baseline_lambdas=(1.0,))
    return config
