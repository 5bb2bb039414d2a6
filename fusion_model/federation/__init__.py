"""Train across sites on Flower. Only model updates and aggregate statistics leave a site."""
