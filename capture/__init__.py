"""Capture readers, the flow engine, features, labels and datasets.

This file imports nothing: the emulation uses the light modules here without Numba or pandas.
"""
