"""Metrics, reports, sweeps and plots."""
