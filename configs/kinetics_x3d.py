"""Kinetics-400 with X3D's published weights and no fine-tuning: Table 1 of the PrAViC paper.

    python -m praviC_jax.main --config=configs/kinetics_x3d.py --config.data.root=kinetics400/
    python -m praviC_jax.main --config=configs/kinetics_x3d.py:cox3d_l_64 --config.data.root=kinetics400/

With --mode=train it fine-tunes those weights, under a new head, on a manifest or on class folders.
"""

from ml_collections import ConfigDict

from praviC_jax.commands.config import default_config, variant

# Table 1's rows, as the weights, the frames averaged over, and whether it is the CoX3D baseline.
VARIANTS = {
    f"{prefix}x3d_{size}_{frames}": (f"x3d_{size}", frames, prefix == "co")
    for prefix in ("", "co")
    for size, short in (("s", 13), ("m", 16), ("l", 16))
    for frames in (short, 64)
}
# The frames by which a delayed network's features trail its input.
LAG = {"x3d_s": 28, "x3d_m": 28, "x3d_l": 57}


def get_config(name: str = "x3d_m_16") -> ConfigDict:
    weights, frames, baseline = variant(name, VARIANTS)
    config = default_config()
    config.update(mode="eval", weights=weights, temporal="delayed" if baseline else "causal")
    config.data.update(format="kinetics", frames=frames, eval_frames=frames, eval_window="centre")
    config.data.update(random_crop=True, scale_jitter=0.15)
    if baseline:
        config.data.eval_frames = frames + LAG[weights]
        config.eval.window = frames
    config.train.update(loss="per_class", lam=0.5, epochs=10, batch_size=16, learning_rate=5e-4, clip_norm=5.0)
    return config
