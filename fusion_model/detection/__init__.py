"""From a model's verdicts on slices to incidents, and adapting it to a site."""
