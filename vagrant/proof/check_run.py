"""Check a `mitm` run made in the VM: check_run.py FOLDER ENGINE NETWORK PRINTED_OUTPUT."""

import sys
from pathlib import Path

import pandas as pd
from claims import all_hold
from scapy.utils import RawPcapNgReader

from capture import runs
from fusion_model.alerts import read_eve
from fusion_model.evaluation.scoring import score_run


def check(folder: Path, engine: str, network: str, printed: str) -> bool:
    manifest = runs.Manifest.read(folder)
    (attack,) = manifest.attacks
    (score,) = score_run(read_eve(folder / runs.ALERTS), manifest.model_dump()).attacks
    with RawPcapNgReader(str(folder / runs.AIR)) as air:  # without their radiotap headers
        heard = [frame[int.from_bytes(frame[2:4], "little") :] for frame, _ in air]
    claims = {
        f"it ran on {engine} and {network}, under Linux {manifest.versions['kernel']}": (
            (manifest.engine, manifest.network) == (engine, network)
        ),
        "the files are whole": not manifest.altered_files(folder),
        "no frame was dropped": not manifest.dropped,
        "no frame on the air was heard twice": len(heard) == len(set(heard)),
        "links had a rate, delay and loss": len(manifest.impairments) == 3,
        f"the attack worked: {attack.evidence['summary']}": attack.succeeded,
        f"an alert named its devices, {score.delay_s} s in": score.caught,
        "the alert was printed during the run": any(
            line.startswith("ALERT") and " mitm " in line for line in printed.splitlines()
        ),
    }
    for name, frames in ((runs.LABELS, manifest.packets), (runs.AIR_LABELS, manifest.air_packets)):
        labels = pd.read_parquet(folder / name)
        hostile = labels[labels["role"] != "normal"]
        claims[f"{name} covers all {frames} frames, {len(hostile)} of them the attack's"] = (
            len(labels) == frames > len(hostile)
            and set(hostile["label"]) == {"mitm"}
            and set(hostile["role"]) >= {"attack", "relayed"}
            and set(labels.drop(hostile.index)["label"]) == {"benign"}
        )
    return all_hold(claims)


if __name__ == "__main__":
    sys.exit(not check(Path(sys.argv[1]), sys.argv[2], sys.argv[3], Path(sys.argv[4]).read_text()))
