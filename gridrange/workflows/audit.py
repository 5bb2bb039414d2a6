"""Check that a dataset is sound."""

import os
from itertools import chain
from pathlib import Path

from capture.dataset.findings import Audit
from capture.dataset.index import Index
from capture.dataset.integrity import check_runs
from capture.dataset.repeats import check_rows
from capture.dataset.shortcuts import check_shortcuts
from capture.paths import File
from gridrange.datasets.card import correct_card
from gridrange.progress import Report, silent

_CHECKS = 11


def audit(dataset: File, *, progress: Report = silent) -> Audit:
    """Run every check on a dataset's folder. Only its card changes, to show the findings."""
    folder = Path(dataset)
    index = Index.read(folder)
    found = audit_indexed(folder, index, progress)
    if os.access(folder, os.W_OK):
        correct_card(folder, index, found)
    return found


def audit_indexed(folder: Path, index: Index, progress: Report) -> Audit:
    """The same, for a dataset whose index is not written yet."""
    findings = []
    progress("Auditing", 0)
    for finding in chain(
        check_runs(folder, index), check_rows(folder), check_shortcuts(folder, index)
    ):
        findings.append(finding)
        progress("Auditing", len(findings) / (_CHECKS + 1))
        if finding.check == "hashes" and finding.faults:
            break  # the other checks would be reading damaged files
    return Audit(findings=findings)
