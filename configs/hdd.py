"""E2E-LOAD on HDD, from MViTv2-S, with the settings of the paper's supplement.

    python -m praviC_jax.main --config=configs/hdd.py --config.data.root=hdd/

It is scored by mAP at 3 fps. Frames are never mirrored, because a left turn would become a right turn.
"""

from ml_collections import ConfigDict

from praviC_jax.commands.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.update(mode="train", weights="mvit_v2_s")
    config.network.update(name="E2ELoad", short_chunks=32, long_chunks=32, stream_long_chunks=128)
    # A chunk is one frame, which fills all three steps of MViT's embedding. The history is at 1 fps.
    config.network.update(chunk_length=1, chunk_frames=(0, 0, 0), history_stride=3)
    config.preprocessing.update(size=224, resize=(256,), fps=3.0)
    config.data.update(format="hdd", validation_share=0.0)
    config.data.update(rand_augment=4, rand_magnitude=7.0, min_crop_area=0.08, flip=False, erase=0.25)
    config.train.update(loss="per_frame", epochs=50, batch_size=16, accumulate=8, remat=True, head_epochs=0)
    config.train.update(learning_rate=1e-4, min_learning_rate=1e-6, warmup_epochs=15.0)
    config.train.update(weight_decay=5e-4, clip_norm=1.0, checkpoint_seconds=600.0)
    config.eval.update(every=1, batch_size=4)
    return config
