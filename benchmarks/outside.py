"""Other people's networks: attacks caught and false incidents, beside an allow-list and Suricata.

    python -m benchmarks.outside WORK [--site NAME]... [--detector NAME]... [--details]

Each folder of $GRIDRANGE_TEST_DATA/outside is a site: an attacks.csv, a capture called `normal`
to learn from, and the captures that are scored. The alerts are left in WORK/outside.
"""

import os
import shutil
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from copy import copy
from pathlib import Path

import gridrange
from benchmarks.allow_list import AllowList
from benchmarks.stock import print_table
from capture.sources.files import Input
from capture.truth.sites import Trial, attacks_file, read_site
from capture.truth.times import spelt
from fusion_model.alerts import read_eve
from fusion_model.evaluation.page import decimal, percent
from fusion_model.evaluation.scoring import Score, gathered
from fusion_model.evaluation.site_scoring import false_incidents, score_trial

Detect = Callable[[Input, Path], object]
"""Reads a capture, and writes its alerts to a file."""


def bundled(_normal: Input, _folder: Path) -> Detect:
    return lambda capture, alerts: gridrange.detect(capture.name, output=alerts)


def adapted(normal: Input, folder: Path) -> Detect:
    gridrange.adapt(normal.name, folder / "model")
    return lambda capture, alerts: gridrange.detect(
        capture.name, model=folder / "model", output=alerts
    )


def allow_list(normal: Input, _folder: Path) -> Detect:
    detector = AllowList(normal.name)
    return lambda capture, alerts: gridrange.detect(capture.name, detector=detector, output=alerts)


def suricata(_normal: Input, folder: Path) -> Detect:
    """With the rules in $SURICATA_RULES, or else the protocol-event rules that it comes with."""
    given = os.environ.get("SURICATA_RULES")
    files = [Path(given)] if given else sorted(Path("/etc/suricata/rules").glob("*-events.rules"))
    (folder / "all.rules").write_text("\n".join(file.read_text() for file in files))
    settings = [f"app-layer.protocols.{name}.enabled=yes" for name in ("modbus", "dnp3", "mqtt")]

    settings.append("unix-command.enabled=no")

    def detect(capture: Input, alerts: Path) -> None:
        plain, buffer = folder / "capture", memoryview(bytearray(1 << 20))
        with closing(copy(capture)) as source, plain.open("wb") as file:
            while count := source.read(buffer):
                file.write(buffer[:count])
        command = ["suricata", "-r", plain, "-S", folder / "all.rules", "-l", folder]
        command += ["-k", "none", "--runmode", "single", *(f"--set={each}" for each in settings)]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        (folder / "eve.json").rename(alerts)
        plain.unlink()

    return detect


DETECTORS = {"bundled": bundled, "adapted": adapted, "allow-list": allow_list, "suricata": suricata}


def scored(site: Path, name: str, work: Path, details: list[str]) -> tuple[Score, float, float]:
    """A detector's score on a site, and the CPU seconds that it took to learn and to detect."""
    folder, trials = work / "outside" / site.name / name, read_site(site)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (normal,) = (each for each in trials if _stem(each) == "normal")
    began = _cpu_s()
    detect = DETECTORS[name](normal.capture, folder)
    learning_s, detecting_s, total = _cpu_s() - began, 0.0, Score()
    for trial in (each for each in trials if each is not normal):
        file, began = folder / f"{_stem(trial)}.jsonl", _cpu_s()
        detect(trial.capture, file)
        detecting_s += _cpu_s() - began
        alerts = read_eve(file)
        total += (score := score_trial(alerts, trial, site.name))
        place = f"{name}, {site.name}/{_stem(trial)}"
        for attack, result in zip(trial.attacks, score.attacks, strict=True):
            if not result.caught:
                what = f"{attack.kind} of {(attack.end_us - attack.start_us) / 1e6:.0f} s"
                details.append(
                    f"{place}: missed {spelt(attack.start_us)} {what}: {result.why_missed}"
                )
        raising = {(each.time, each.label): each for each in reversed(alerts)}
        for incident in false_incidents(gathered(alerts), trial.attacks):
            details.append(f"{place}: false {raising[incident.raised, incident.label]}")
    return total, learning_s, detecting_s


def _stem(trial: Trial) -> str:
    return Path(trial.capture.name).name.split(".")[0]


def _cpu_s() -> float:
    return time.process_time() + sum(os.times()[2:4])


def _cells(score: Score, learning_s: float, detecting_s: float) -> list[str]:
    return [
        percent(score.catch_rate),
        f"{sum(each.caught for each in score.attacks)} of {len(score.attacks)}",
        str(score.false_alerts),
        decimal(score.benign_s / 3600, 1),
        percent(score.right_label_rate),
        percent(score.benign_alarm_s / score.benign_s if score.benign_s else None),
        f"{learning_s:.1f} + {detecting_s:.1f}",
    ]


def _label_rows(name: str, score: Score) -> list[list[str]]:
    rows = []
    for site, label in sorted({(each.site, each.label) for each in score.attacks}):
        alike = [each for each in score.attacks if (each.site, each.label) == (site, label)]
        called = Counter(each.called[0] or "nothing" for each in alike if each.caught)
        names = ", ".join(f"{each} {count}" for each, count in called.most_common())
        rows.append([name, site, label, f"{called.total()} of {len(alike)}", names])
    return rows


def main() -> None:
    if not (data := os.environ.get("GRIDRANGE_TEST_DATA")):
        sys.exit("set GRIDRANGE_TEST_DATA to a folder that has the sites in outside/")
    folders = sorted(each for each in Path(data, "outside").glob("*") if each.is_dir())
    sites = {each.name: each for each in folders if attacks_file(each)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--site", action="append", choices=sites)
    parser.add_argument("--detector", action="append", choices=DETECTORS)
    parser.add_argument("--details", action="store_true", help="list each miss and false incident")
    options = parser.parse_args()
    if not sites:
        print(f"{data}/outside holds no site, so nothing was measured")
        return
    installed = [name for name in DETECTORS if name != "suricata" or shutil.which(name)]
    rows, by_label, details = [], [], list[str]()
    for name in options.detector or installed:
        results = {
            site: scored(sites[site], name, options.work, details) for site in options.site or sites
        }
        scores, learning_s, detecting_s = zip(*results.values(), strict=True)
        total = sum(scores, Score())
        if len(results) > 1:
            results["**all**"] = total, sum(learning_s), sum(detecting_s)
        rows += [[name, site, *_cells(*result)] for site, result in results.items()]
        by_label += _label_rows(name, total)
    print_table(
        "Detector | Site | Caught | Attacks caught | False incidents | In benign hours | "
        "Label right | Benign time under alarm | CPU s to learn + to detect",
        rows,
    )
    print_table("Detector | Site | Label | Caught | First called", by_label)
    if options.details:
        print("", *details, sep="\n")


if __name__ == "__main__":
    main()
