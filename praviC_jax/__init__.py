"""Streaming video models that decide early."""
