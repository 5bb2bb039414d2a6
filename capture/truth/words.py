"""The label that a person's own name for an attack stands for."""

import re
from typing import Final

from capture.labels import LABELS

ANOMALY: Final = "anomaly"
"""The label of an attack whose class is not given."""
FRAME_LABELS: Final = (*LABELS, ANOMALY)
CHOICES: Final = f"use one of {', '.join(LABELS)}, or {ANOMALY} for an attack that is none of them"

_WHOLE: Final = {
    "benign": r"benign|normal( traffic)?|natural|legitimate|no attack|false|no|0( 0)?",
    ANOMALY: r"anomaly|anomalous|abnormal|attack|malicious|true|yes|1( 0)?",
}
_WITHIN: Final = {
    "dos": r"d? ?dos|denial of service|\w*flood(s|ing)?|deauth\w*|jamming|slowloris",
    "mitm": r"mi ?t ?m|\w+ in the middle|arp ?(spoof|poison)\w*|evil twin",
    "replay": r"replay\w*",
    "injection": r"(?<!sql )inject\w*|fdia?|false data|(forged|unauthori[sz]ed) commands?",
    "probe": r"prob(es?|ing)|\w*scan(s|ning)?|recon(naissance)?|nmap|(ping )?sweep|enumeration",
    "r2l": r"r ?2 ?l|remote to local|brute ?forc\w*|guessing|sql ?injection",
    "u2r": r"u ?2 ?r|user to root|privilege escalation",
}


def label_of(name: str) -> str | None:
    """None if the name points to no label, or to two as `replay flood` does."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    words = " ".join(re.findall(r"[^\W_]+", spaced.lower()))
    found = [label for label, pattern in _WHOLE.items() if re.fullmatch(pattern, words)]
    if not found and not re.search(r"\b(no|non|not|benign|normal)\b", words):
        found = [label for label, each in _WITHIN.items() if re.search(rf"\b({each})\b", words)]
    return found[0] if len(found) == 1 else None
