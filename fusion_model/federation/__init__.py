"""Train across sites on Flower. Only model updates and aggregate statistics leave a site."""

LOOPBACK = "127.0.0.1:8470"
