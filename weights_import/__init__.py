"""Reads PyTorch checkpoints and maps them to praviC_jax's networks, in NumPy. Bad input raises `ValueError`.

Run it with `python -m weights_import`, or call `praviC_jax.pretrained.import_model`.
"""
