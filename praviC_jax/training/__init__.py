"""The data-parallel step, its loop, optimisers and checkpoints."""
