"""Decoding, sampling by time, transforms and live sources."""
