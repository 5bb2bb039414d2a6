"""Building a dataset: its campaign, the making of its runs, and its card."""
