"""From a slice's end to its verdict, during a flood: on an interface, and on the host engine.

    python -m benchmarks.delay

For the interface, the script runs itself in a new network namespace, and floods that namespace's
own loopback from a second process.
"""

import math
import multiprocessing
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from threading import Event, Timer

import numpy as np

import gridrange
from fusion_model.alerts import Alert
from fusion_model.detection.detector import Detector
from fusion_model.inputs.feed import Slices
from fusion_model.models.model import load_model
from gridrange.wiring import wiring_of
from powergrid.wiring import Wiring
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario

FLOOD_S = 30
FLOOD_PACKETS_PER_S = 5000
FLOOD_FLOWS_PER_S = 1000
HOST_FLOOD = """
duration: 115
attacks: [{kind: syn-flood, victim: reconnecting, start: 10, duration: 100, rate: 1000}]
"""


class TimedDetector(Detector):
    """Notes how long after each second's end its slices have their verdicts."""

    def __init__(self, wiring: Wiring | None = None) -> None:
        super().__init__(load_model(), wiring=wiring)
        self.delays_s: dict[float, float] = {}

    def feed(self, batch: Slices | None, clock_s: float) -> list[Alert]:
        alerts = super().feed(batch, clock_s)
        self.delays_s.setdefault(clock_s, time.time() - clock_s)
        return alerts

    def summary(self, start: float = 0, end: float = math.inf) -> str:
        """Over the seconds between two times."""
        delays = [delay for second, delay in self.delays_s.items() if start < second <= end]
        median, high = 1000 * np.percentile(delays[2:-2], (50, 99))
        return (
            f"slice's end to verdict over {len(delays) - 4} s: median {median:.0f} ms, "
            f"99th percentile {high:.0f} ms"
        )


def flood() -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as sink:
        sink.bind(("127.0.0.1", 0))
        began, each = time.monotonic(), FLOOD_PACKETS_PER_S // FLOOD_FLOWS_PER_S
        for number in range(FLOOD_S * FLOOD_FLOWS_PER_S):
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                for _ in range(each):
                    sender.sendto(bytes(200), sink.getsockname())
            time.sleep(max(0, began + number / FLOOD_FLOWS_PER_S - time.monotonic()))


def on_loopback() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("the flood runs only in a network namespace of its own")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    detector, stop, sender = TimedDetector(), Event(), multiprocessing.Process(target=flood)

    def begin(_: str) -> None:
        sender.start()
        Timer(FLOOD_S, stop.set).start()

    found = gridrange.detect(interface="lo", detector=detector, progress=begin, stop=stop)
    sender.join()
    print(f"interface: {detector.summary()}; {found.packets:,} packets, {found.dropped} dropped")


def on_the_host_engine() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "flood.yaml")
        scenario.write_text(HOST_FLOOD)
        plan = make_plan(load_scenario(str(scenario)), str(scenario))
        detector = TimedDetector(wiring_of(plan))
        run = gridrange.run(scenario, engine="host", out=Path(folder, "run"), detector=detector)
    (attack,) = run.manifest.attacks
    print(
        f"host engine: {detector.summary(attack.start - 2, attack.end + 2)}; "
        f"{run.manifest.packets:,} packets, {run.manifest.dropped} dropped"
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["--inside"]:
        on_loopback()
    else:
        unshare = ["unshare", "--user", "--map-root-user", "--net"]
        subprocess.run([*unshare, sys.executable, "-m", __spec__.name, "--inside"], check=True)
        on_the_host_engine()
