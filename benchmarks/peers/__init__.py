"""Other ways to stream the same networks, for the benchmarks to time.

A peer is built by `build(family, state, batch, device="cpu")`. It takes one uint8 RGB frame per stream, as a NumPy
array [batch, size, size, 3], and returns NumPy logits, or `None` if it has no new prediction. `catalogue.peers` lists
a family's builders, and `python -m benchmarks.peers.check` checks their outputs.
"""
