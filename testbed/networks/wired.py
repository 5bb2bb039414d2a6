"""Mininet on veth pairs: each access point is a plain bridge, and each radio link a cable."""

from testbed.networks.layout import Layout, Wiring
from testbed.plan import Plan


def build(plan: Plan) -> Layout:
    """Cable every device to its bridge."""
    wiring = Wiring(plan)
    wiring.add_remaining_nodes()
    for device in plan.devices:
        wiring.add_cable(device)
    return wiring.finish()
