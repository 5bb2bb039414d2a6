"""Data sources, preprocessing, architectures, training, evaluation and the detector."""
