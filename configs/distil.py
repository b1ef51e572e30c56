"""Repairs a conversion: the causal model learns its offline self's answers, from videos without labels.

python -m praviC_jax.main --config=configs/distil.py --model=imported/ --config.data.root=videos/
"""

from ml_collections import ConfigDict

from praviC_jax.commands.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.mode = "train"
    config.data.update(format="unlabelled", shift=0.06, scale_jitter=0.08, brightness=0.05, contrast=0.1)
    config.train.update(loss="distil", epochs=15, batch_size=16, learning_rate=1e-3, weight_decay=0.0, clip_norm=5.0)
    return config
