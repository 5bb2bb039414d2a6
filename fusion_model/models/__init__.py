"""Trained models: their settings, their folders, and running them."""
