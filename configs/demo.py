"""A small X3D learns which way an object starts to move, in generated clips. It needs no download.

python -m praviC_jax.main --config=configs/demo.py
"""

from ml_collections import ConfigDict

from praviC_jax.commands.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.mode = "demo"
    config.demo_data = True
    config.network.update(name="X3D", width=1.0, depth=1.0, stages=(1, 2), hidden=64, dropout=0.0)
    config.preprocessing.update(size=32, fps=12.0)
    config.data.update(frames=16, brightness=0.1, contrast=0.1)
    config.train.update(loss="per_class", lam=0.1, epochs=7, batch_size=8, learning_rate=4e-3, warmup_epochs=0.25)
    return config
