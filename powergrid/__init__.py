"""Feeders, load profiles, power flow and state estimation, with no networking."""
