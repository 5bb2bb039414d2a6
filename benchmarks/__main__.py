"""Run every benchmark, or some, and print their tables.

    python -m benchmarks WORK [PART...]

WORK keeps the inputs, the runs and each part's tables, so the same command resumes. A part that is
named is run again.
"""

import subprocess
import sys
from pathlib import Path

PARTS = (
    *("commands", "flows", "emulation", "radio", "datasets", "soak"),
    *("models", "detection", "delay", "accuracy", "sites", "profiles", "outside"),
)
"""In this order, each finds what it needs from those before it."""


def main(work: Path, *names: str) -> None:
    if unknown := set(names) - set(PARTS):
        sys.exit(f"no part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    work.mkdir(parents=True, exist_ok=True)
    for name in names or PARTS:
        tables = work / f"{name}.md"
        print(f"\n## {name}", flush=True)
        if names or not tables.exists():
            command = [sys.executable, "-m", f"benchmarks.{name}", work]
            done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
            if done.returncode:
                sys.exit(f"{done.stdout}\nthe part `{name}` failed")
            tables.write_text(done.stdout)
        print(tables.read_text(), flush=True)


if __name__ == "__main__":
    if not sys.argv[1:] or sys.argv[1].startswith("-"):
        sys.exit(f"{__doc__}\nParts: {', '.join(PARTS)}")
    main(Path(sys.argv[1]), *sys.argv[2:])
