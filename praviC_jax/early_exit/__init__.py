"""Probability, loss, decision rule and calibration: arrays in, arrays out."""
