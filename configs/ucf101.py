"""UCF101 with R3D-18 and S3D from Kinetics-400: Fig. 5 to 11 and 13 of the PrAViC paper, on the official splits.

    python -m praviC_jax.main --config=configs/ucf101.py:s3d --config.data.root=ucf101/
    python -m praviC_jax.main --config=configs/ucf101.py:s3d --config.data.root=ucf101/ --mode=sweep

The loss is the paper's Eq. 8 (softmax); the offline baselines use plain cross-entropy, which is Eq. 8 with one step.
"""

from ml_collections import ConfigDict

from praviC_jax.commands.config import default_config, variant

# The weights, the temporal mode and the learning rate.
VARIANTS = {
    "r3d_18": ("r3d_18", "causal", 2e-3),
    "r3d_18_offline": ("r3d_18", "offline", 2e-4),
    "s3d": ("s3d", "causal", 1e-4),
    "s3d_offline": ("s3d", "offline", 2e-4),
}


def get_config(name: str = "r3d_18") -> ConfigDict:
    weights, temporal, rate = variant(name, VARIANTS)
    config = default_config()
    config.update(mode="train", weights=weights, temporal=temporal)
    config.preprocessing.fps = 25.0  # Consecutive frames.
    # With a stride of 8, a 17th frame adds the only prediction that has seen the whole clip.
    frames = 16 if temporal == "offline" else 17
    config.data.update(format="ucf101", frames=frames, train_window="random", eval_window="centre", random_crop=True)
    config.train.update(loss="softmax", lam=1.0, norm="prefix", head_epochs=0, epochs=30, batch_size=16)
    config.train.update(optimiser="sgd", learning_rate=rate, weight_decay=0.0, schedule="constant", warmup_epochs=0.0)
    config.sweep.update(lambdas=tuple(tenths / 10 for tenths in range(1, 11)), seeds=tuple(range(30)))
    return config
