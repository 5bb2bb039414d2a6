"""The emulated grid: its topologies, devices, networks, engines and scenarios."""
