"""Readers that map each kind of data to the common feature space and label space."""
