"""`tc` scripts that give cables their rate, delay and loss."""

from testbed.planning.plan import Link
from testbed.world.linux import run_tool

_QUEUE_PACKETS = 100


def available_impairments() -> list[str]:
    """What this kernel can do to a link, found by trying it on the run's own loopback."""
    for qdisc, impairments in (
        ("netem delay 1ms", ["rate", "delay", "loss"]),
        ("tbf rate 1mbit burst 4000 limit 4000", ["rate"]),
    ):
        try:
            run_tool(
                "tc", "-batch", "-", script=f"qdisc add dev lo root {qdisc}\nqdisc del dev lo root"
            )
        except OSError:
            continue
        return impairments
    return []


class Shaper:
    """Writes the scripts for one kernel's impairments."""

    def __init__(self, impairments: list[str]) -> None:
        self._impairments = impairments

    def one_way(self, interface: str, link: Link) -> list[str]:
        """Impair what leaves an interface."""
        rate = f"rate {link.rate_kbit_s}kbit"
        if "delay" in self._impairments:
            # With a rate, netem keeps packets in order despite the jitter.
            qdisc = (
                f"netem limit {_QUEUE_PACKETS} delay {link.delay_ms}ms {link.jitter_ms}ms "
                f"loss {link.loss_percent}% {rate} {link.overhead_bytes}"
            )
        elif self._impairments:
            qdisc = f"tbf {rate} burst 8000 latency 400ms overhead {link.overhead_bytes}"
        else:
            return []
        return [f"qdisc replace dev {interface} root {qdisc}"]
