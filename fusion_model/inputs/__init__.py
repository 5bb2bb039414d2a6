"""From rows of any source to what a model reads."""
