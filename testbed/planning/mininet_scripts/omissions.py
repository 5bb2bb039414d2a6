"""What a script asked for and does not get, gathered by reason."""

from collections import defaultdict
from typing import Any

from testbed.planning.mininet_scripts.record import Parameters

_SO_ANYWAY: dict[str, tuple[Any, ...]] = {
    "mode": ("g",), "wlans": (1,), "failMode": ("standalone",), "client_isolation": (True,),
    "link": ("wmediumd", "TCLink"), "cls": ("TCLink", "Station", "Host"), "ac_method": ("ssf",),
    "wmediumd_mode": ("interference", "snr"), "encrypt": ("wpa2",), "controller": (None,),
    "autoAssociation": (True,), "build": (True, False), "topo": (None,),
}  # fmt: skip
_REASONS = {
    ("ip", "ip6", "mac", "ipBase", "autoSetMacs", "seed"): "the run's seed draws these",
    ("ssid", "passwd", "encrypt", "authmode"): "the grid is one WPA2 network",
    ("mode", "channel", "band", "freq", "ht_cap"): "radios are 802.11g, on channels 1 to 11",
    ("wlans", "nvif"): "each node has one radio",
    ("controller", "datapath", "protocols"): "switches learn addresses, with no OpenFlow",
}


class Omissions(defaultdict[str, list[str]]):
    """Things, by the reason why they are not honoured."""

    def __init__(self) -> None:
        super().__init__(list)

    def leave(self, params: Parameters, owner: str) -> None:
        """Add the parameters that nothing has taken, unless things are so anyway."""
        for key, value in params.items():
            if value not in _SO_ANYWAY.get(key, ()):
                why = next((why for keys, why in _REASONS.items() if key in keys), "")
                self[why or "it has no counterpart"].append(f"{key} of {owner}")

    def remarks(self, script: str) -> list[str]:
        """A line for each reason."""
        return [
            f"{script}: not honoured ({reason}): {_listed(things)}"
            for reason, things in self.items()
            if things
        ]


def _listed(things: list[str]) -> str:
    """With the owners of one parameter together, and no more than can be read."""
    owners: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for thing in things:
        key, _, owner = (thing, "", "") if "(" in thing else thing.partition(" of ")
        owners[key][owner] = None
    parts = []
    for key, names in owners.items():
        some = [*names][:4] + [f"{len(names) - 4} more"] * (len(names) > 4)
        parts.append(f"{key} of {', '.join(some)}" if some[0] else key)
    return "; ".join(parts[:20] + [f"{len(parts) - 20} more"] * (len(parts) > 20))
