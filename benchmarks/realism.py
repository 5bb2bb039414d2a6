"""Intervals, sizes and response times of grid protocols in captures, as tshark dissects them.

python -m benchmarks.realism CAPTURE...
"""

import io
import subprocess
import sys
from pathlib import Path

import pandas as pd

# The messages that carry readings, in each protocol.
READINGS = {
    "Modbus/TCP": "modbus.func_code <= 4 && tcp.srcport == 502",
    "IEC 104": "iec60870_asdu.typeid < 45",
    "DNP3": "dnp3.al.func == 129",
    "C37.118": "synphasor.frtype == 0 && tcp",
    "MQTT": "mqtt.msgtype == 3 && tcp.dstport == 1883",
}
_FIELDS = ["frame.time_epoch", "ip.src", "tcp.len", "modbus.response_time"]


def spread(values: "pd.Series[float]") -> str:
    """The median, then the 5th and 95th percentiles."""
    if not values.count():
        return "-"
    low, middle, high = (
        f"{value:,.{int(value < 10)}f}" for value in values.quantile([0.05, 0.5, 0.95])
    )
    return f"{middle} ({low} to {high})"


def row(capture: Path, protocol: str) -> str | None:
    """One protocol in one capture."""
    command = [
        "tshark",
        "-n",
        "-r",
        str(capture),
        "-Y",
        READINGS[protocol],
        "-Tfields",
        "-Eoccurrence=f",
    ]
    output = subprocess.run(
        [*command, *(f"-e{f}" for f in _FIELDS)], capture_output=True, check=True
    ).stdout
    if not output:
        return None
    frames = pd.read_csv(io.BytesIO(output), sep="\t", names=["time", "device", "size", "response"])
    intervals = frames.groupby("device")["time"].diff()
    cells = map(spread, (intervals * 1e3, frames["size"], frames["response"] * 1e3))
    return f"| {protocol} | {capture.name} | {len(frames):,} | {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| protocol | capture | readings | interval (ms) | size (bytes) | response (ms) |")
    print("|---" * 6 + "|")
    for name in READINGS:
        print(*filter(None, (row(Path(path), name) for path in sys.argv[1:])), sep="\n")
