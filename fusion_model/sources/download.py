"""Fetch NSL-KDD from a pinned address, or from a copy, and check it."""

import hashlib
from http.client import HTTPException
from pathlib import Path
from typing import Final
from urllib.parse import quote
from urllib.request import urlopen

from capture.errors import UserError
from capture.output import whole_file
from fusion_model.progress import Say

ORIGIN: Final = (
    "https://raw.githubusercontent.com/jmnwong/NSL-KDD-Dataset/"
    "9d544d0eb9b87d7e2f43ff65733bdb644631d12f"
)
SHA256: Final = {
    "KDDTrain+.txt": "1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95",
    "KDDTest+.txt": "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84",
    "KDDTest-21.txt": "746993ac9e25868827cacf09eab450050a2a1056e1ce48a1ad39f5dc801d531d",
}
CITATION: Final = (
    "NSL-KDD is the work of the University of New Brunswick. Cite Tavallaee, Bagheri, Lu and "
    "Ghorbani, 'A Detailed Analysis of the KDD CUP 99 Data Set', 2009."
)
_MOST_BYTES: Final = 32 << 20
_TIMEOUT_S: Final = 30


def download_nsl_kdd(out: Path, origin: str, report: Say) -> list[Path]:
    """Put the files in `out`. Those that are already there, and right, are kept."""
    base = origin if "://" in origin else Path(origin).resolve().as_uri()
    for name, digest in SHA256.items():
        path = out / name
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest:
            report(f"{path} is already there")
            continue
        with whole_file(path) as scratch:
            report(f"fetching {name} from {origin}")
            try:
                with urlopen(f"{base.rstrip('/')}/{quote(name)}", timeout=_TIMEOUT_S) as response:
                    content = response.read(_MOST_BYTES)
            except (OSError, HTTPException, ValueError) as error:
                raise UserError(
                    f"cannot get {name} from {origin}: {error}; "
                    "name a mirror or a folder that holds a copy with --from"
                ) from None
            if hashlib.sha256(content).hexdigest() != digest:
                raise UserError(f"{name} from {origin} is not the published file: its hash differs")
            scratch.write_bytes(content)
    report(CITATION)
    return [out / name for name in SHA256]
