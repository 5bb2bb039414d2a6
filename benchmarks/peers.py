"""Other flow extractors, as programs that write CSV into the folder they run in.

tshark is timed if it is installed, and Argus if `argus` and `ra` are.
NFSTREAM_PYTHON names a Python that has nfstream. CICFLOWMETER names that program, which needs
tcpdump.
"""

import os
import shutil
import tempfile
from pathlib import Path

from benchmarks.measure import Command, Usage, measure

_ARGUS = 'argus -X -P 0 -S 120 -A -J -Z -w out -r "$0" && ra -X -nn -c , -r out > out.csv'
_NFSTREAM = """
import sys
from nfstream import NFStreamer
NFStreamer(sys.argv[1], statistical_analysis=True, n_dissections=0, n_meters=1).to_csv("out.csv")
"""
_READINGS = [
    *("frame.time_epoch", "ip.src", "ip.dst", "mbtcp.unit_id", "modbus.regnum16"),
    *("modbus.regval_uint16", "iec60870_asdu.addr", "iec60870_asdu.ioa", "iec60870_asdu.float"),
]
_TSHARK = (
    'tshark -n -r "$0" -Y "modbus.regval_uint16 || iec60870_asdu.float" -T fields '
    f"-e {' -e '.join(_READINGS)} > out.csv"
)
_CICFLOWMETER = 'mkdir in && ln -s "$0" in && "$1" -d in -c out'  # Only its folder mode runs.


def peer(name: str, capture: Path) -> Usage | None:
    """What a peer takes for `capture`, or None if it is not installed."""
    if name == "argus" and shutil.which("argus") and shutil.which("ra"):
        return writing(["sh", "-c", _ARGUS, capture], "*.csv")
    if name == "tshark" and shutil.which("tshark"):
        return writing(["sh", "-c", _TSHARK, capture], "*.csv")
    if name == "nfstream" and (python := os.environ.get("NFSTREAM_PYTHON")):
        return writing([python, "-c", _NFSTREAM, capture], "*.csv")
    if name == "cicflowmeter" and (program := os.environ.get("CICFLOWMETER")):
        return writing(["sh", "-c", _CICFLOWMETER, capture, program], "*.csv")
    return None


def writing(command: Command, pattern: str) -> Usage:
    """Measure a program in a scratch folder. It must write a file: cicflowmeter fails with 0."""
    with tempfile.TemporaryDirectory() as scratch:
        usage = measure(command, Path(scratch))
        if not any(file.stat().st_size for file in Path(scratch).rglob(pattern)):
            raise SystemExit(f"{command} wrote nothing")
    return usage
