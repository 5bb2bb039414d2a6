"""From a scenario, a grid and a seed to a plan, with nothing running yet."""
