"""All that runs inside a run's namespaces or guest. It imports no pandas, Numba or TensorFlow."""
