"""Fitting models. Everything below this package needs the `train` extra."""
