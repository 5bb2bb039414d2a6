"""The two worlds that a run can have: `host` namespaces and the `warp` guest."""
