"""Binary screening of ultrasound loops: Table 4 of the PrAViC paper, whose data and base model are private.

    python -m praviC_jax.main --config=configs/ultrasound.py --config.data.root=loops.csv --config.data.positive=sick

Give each patient a `group` in the manifest, and cover burnt-in text with --config.preprocessing.mask. The loss is
Eq. 7 (per_class, with one logit). R3D-18 stands in for the paper's base model.
"""

from ml_collections import ConfigDict

from praviC_jax.commands.config import default_config, variant

VARIANTS = {"causal": 0.9, "offline": 1.0}


def get_config(temporal: str = "causal") -> ConfigDict:
    config = default_config()
    config.update(mode="train", weights="r3d_18", temporal=temporal)
    # No mirroring: the side on which a structure lies is part of the diagnosis.
    config.data.update(positive="positive", frames=33, test_share=0.2, random_crop=True, brightness=0.1, contrast=0.1)
    config.train.update(loss="per_class", lam=variant(temporal, VARIANTS), epochs=20, learning_rate=2e-4, clip_norm=5.0)
    config.sweep.update(lambdas=tuple(tenths / 10 for tenths in range(1, 11)), seeds=(0,))
    return config
