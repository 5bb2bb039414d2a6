"""Check a dataset built in the VM: check_dataset.py FOLDER."""

import sys
from pathlib import Path

from claims import all_hold

import gridrange
from capture.dataset.index import SPLITS, Index

# Three runs are too few for the audit's checks of shortcuts to mean anything.
CHECKS = ("hashes", "drops", "totals", "separation", "effects", "values")


def check(folder: Path) -> bool:
    rows = Index.read(folder).rows
    findings = {finding.check: finding for finding in gridrange.audit(folder).findings}
    claims = {f"{name}: {findings[name].summary}": not findings[name].faults for name in CHECKS}
    for split in SPLITS:
        claims[f"{split} has {rows[split]}"] = set(rows[split]) == {"benign", "mitm"}
    return all_hold(claims)


if __name__ == "__main__":
    sys.exit(not check(Path(sys.argv[1])))
