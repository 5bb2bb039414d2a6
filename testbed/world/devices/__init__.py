"""Meters, sensors, controllers and servers, as coroutines of one process."""
