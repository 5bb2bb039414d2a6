"""Every command and its Python function, on a small input and on ten times the usual size.

    python -m benchmarks.commands WORK [CASE...]

GRIDRANGE_TEST_DATA must name a folder that holds `nsl-kdd`. Times are kept in WORK, and only the
cases that are named are timed again. A case reads what the commands before it wrote.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import measure
from benchmarks.stock import capture, print_table


class Case(NamedTuple):
    """A command's arguments, the same as a call, and a shell line to run beside either."""

    command: str
    call: str
    beside: str = ""


SIZES = {
    "small": {"packets": 20_000, "seconds": 60, "records": 2_000, "campaign": "smoke"},
    "large": {"packets": 10_000_000, "seconds": 1800, "records": 1_250_000, "campaign": "iot"},
}
_AT = "127.0.0.1:{port}"
_SITE = f"gridrange federate run --coordinator {_AT} --out $(mktemp -dp .)"
_COORDINATE = f"coordinate --sites 2 --arch edge --epochs 1 --listen {_AT}"
WITHOUT_INPUT = {
    "list": Case("list", "list()"),
    "schema": Case("schema", "schema()"),
    "doctor": Case("doctor", "doctor()"),
    "setup": Case("setup", "setup()"),
    "download": Case("download --from kdd --out {out}", "download('{out}', origin='kdd')"),
}
CASES = WITHOUT_INPUT | {
    "run": Case(
        "run mitm --duration {seconds} --network hwsim --out {out}",
        "run('mitm', duration={seconds}, network='hwsim', out='{out}')",
    ),
    "score": Case("score run", "score('run')"),
    "view": Case(
        f"view run --port {{port}} & until curl -sf {_AT}; do sleep 0.02; done; kill $!",
        "view('run').server_close()",
    ),
    "flows": Case("flows {mixed} -o {out}.parquet", "flows('{mixed}', '{out}.parquet')"),
    "detect": Case("detect {mixed}", "detect('{mixed}')"),
    "adapt": Case("adapt run/capture.pcapng --out {out}", "adapt('run/capture.pcapng', '{out}')"),
    "dataset": Case(
        "dataset {campaign} --network hwsim --out {out}",
        "dataset('{campaign}', '{out}', network='hwsim')",
    ),
    "audit": Case("audit dataset", "audit('dataset')"),
    "train": Case(
        "train records.txt --epochs 1 --out {out}", "train('records.txt', '{out}', epochs=1)"
    ),
    "evaluate": Case("evaluate train records.txt", "evaluate('train', 'records.txt')"),
    "studies": Case(
        "studies records.txt --only comparison --arch lightgbm --folds 2 --out {out}",
        "studies('records.txt', '{out}', only=['comparison'], archs=['lightgbm'], folds=2)",
    ),
    "update": Case("update run --epochs 1 --out {out}", "update('run', out='{out}', epochs=1)"),
    "coordinate": Case(
        _COORDINATE,
        f"coordinate(2, arch='edge', epochs=1, listen='{_AT}')",
        f"{_SITE} & {_SITE}; wait",
    ),
    "federate": Case(
        f"federate run --coordinator {_AT} --out {{out}}",
        f"federate('run', '{{out}}', coordinator='{_AT}')",
        f"gridrange {_COORDINATE} & {_SITE}; wait",
    ),
}
CALL = """
import sys, time, gridrange
function, began = gridrange.{name}, time.monotonic()
gridrange.{call}
print(time.monotonic() - began, file=sys.stderr)
"""


def prepare(folder: Path, size: str) -> None:
    if (folder / "records.txt").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kdd").symlink_to(Path(os.environ["GRIDRANGE_TEST_DATA"], "nsl-kdd").resolve())
    lines = (folder / "kdd" / "KDDTrain+.txt").read_text().splitlines(keepends=True)
    with (folder / "records.txt").open("w") as file:
        file.writelines(islice(cycle(lines), SIZES[size]["records"]))


def timed(work: Path, size: str, name: str, interface: str) -> tuple[float, float]:
    """Seconds and peak MB. A function's time leaves out importing it."""
    folder, out = work / size, name if interface == "command" else "scratch"
    prepare(folder, size)
    if out != "dataset":  # A build resumes.
        shutil.rmtree(folder / out, ignore_errors=True)
    (folder / f"{out}.parquet").unlink(missing_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        values = SIZES[size] | {"out": out, "port": free.getsockname()[1]}
    if "{mixed}" in CASES[name].command:
        values["mixed"] = os.path.relpath(capture(work, "mixed", values["packets"]), folder)
    command, call, beside = (text.format(**values) for text in CASES[name])
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["sh", "-c", beside], cwd=folder, **quiet):
        if interface == "command":
            usage = measure(["sh", "-c", f"gridrange {command}"], folder)
            return usage.wall_s, usage.peak_mb
        usage = measure([sys.executable, "-c", CALL.format(name=name, call=call)], folder)
        return float(usage.printed.split()[-1]), usage.peak_mb


def row(work: Path, name: str, *, again: bool) -> list[str]:
    cells = [f"`{name}`"]
    for size in SIZES:
        for interface in ("command", "function"):
            # `iot` takes over half an hour, and is built once.
            once = (name, size) == ("dataset", "large")
            if (size == "large" and name in WITHOUT_INPUT) or (once and interface == "function"):
                cells.append("")
                continue
            kept = work / "times" / f"{name}-{size}-{interface}.json"
            if (again and name != "dataset") or not kept.exists():
                kept.parent.mkdir(parents=True, exist_ok=True)
                kept.write_text(json.dumps(timed(work, size, name, interface)))
            seconds, peak_mb = json.loads(kept.read_text())
            cells.append(
                f"{seconds:,.{int(seconds < 100) + int(seconds < 1)}f} s, {peak_mb:,.0f} MB"
            )
    return cells


def main(work: Path, *names: str) -> None:
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    print_table(
        "Command | Small | As a function | Large | As a function",
        (row(work, name, again=bool(names)) for name in names or CASES),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
