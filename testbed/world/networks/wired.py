"""Mininet on veth pairs: each access point is a plain bridge, and each radio link a cable."""

from testbed.planning.plan import Plan
from testbed.world.networks.layout import Cabling, Layout


def build(plan: Plan) -> Layout:
    """Cable every device to its bridge."""
    cabling = Cabling(plan)
    cabling.add_remaining_nodes()
    for device in plan.devices:
        cabling.add_cable(device)
    return cabling.finish()
