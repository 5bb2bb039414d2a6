"""Three ways to realise one plan: `mininet-wifi`, `hwsim` and `wired`.

A driver is a module whose `build(plan)` makes the namespaces, links and bridges and returns a
`Layout`. `Fabric` then gives any layout its addresses and impairments.
"""

from typing import Literal

NetworkName = Literal["mininet-wifi", "hwsim", "wired"]
