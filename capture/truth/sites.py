"""A site: a folder of captures with an attacks.csv, or with a table of frame labels for each."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from capture.errors import UserError
from capture.sources.files import Input, bare_name, find_inputs, is_capture
from capture.tables.sheet import NoTableError
from capture.truth.attacks import Attack, is_named, read_attacks
from capture.truth.episodes import attacks_of_frames
from capture.truth.frames import FrameLabels
from capture.truth.labelling import is_during, out_of_time, read_truth
from capture.truth.survey import Extent, extent_of

ATTACKS: Final = "attacks.csv"
_TABLE: Final = re.compile(r"(.+?)([._ -](?:labels?|labell?ed|frames))?\.(csv|tsv|txt|parquet)")


@dataclass(frozen=True)
class Trial:
    """One capture, its extent, and the attacks in it. `frames` is set if they came from that."""

    capture: Input
    extent: Extent
    attacks: list[Attack]
    frames: FrameLabels | None = None


def attacks_file(folder: Path) -> Path | None:
    """The list of attacks in a folder, in any letter case."""
    found = (each for each in sorted(folder.iterdir()) if bare_name(each.name).lower() == ATTACKS)
    return next(found, None)


def captures_in(file: Path) -> list[Input]:
    """A file if it is a capture, or those that it holds if it is an archive."""
    with suppress(UserError):
        return list(filter(is_capture, find_inputs([file]))) if file.is_file() else []
    return []


def is_site(folder: Path) -> bool:
    """Whether a folder has an attacks.csv, or a capture with a table of its frames' labels."""
    captures = (each for file in sorted(folder.iterdir()) for each in captures_in(file))
    return bool(attacks_file(folder)) or any(map(labels_beside, captures))


def labels_beside(capture: Input) -> FrameLabels | None:
    """For x.pcap, what x.labels.csv or the like holds, or x.csv if that is a table of frames."""
    folder = Path(capture.name).parent
    for file in sorted(folder.iterdir()) if folder.is_dir() else ():
        name = _TABLE.fullmatch(bare_name(file.name).lower())
        if name and is_named(capture.name, name[1]):
            try:
                if isinstance(truth := read_truth(file), FrameLabels):
                    return truth
            except NoTableError:
                if name[2]:
                    raise
    return None


def capture_beside(labels: Path) -> Input | None:
    """The capture that a table of frame labels is named after."""
    name = _TABLE.fullmatch(bare_name(labels.name).lower())
    files = (
        each for each in sorted(labels.parent.iterdir()) if name and is_named(str(each), name[1])
    )
    return next((capture for file in files for capture in captures_in(file)), None)


def read_site(folder: Path) -> list[Trial]:
    """Every capture in a folder. With an attacks.csv, one that has no attack listed is benign."""
    listed, captures = attacks_file(folder), find_inputs([folder])
    attacks = read_attacks(listed) if listed else []
    for attack in attacks:
        if attack.capture and not any(is_named(each.name, attack.capture) for each in captures):
            raise UserError(f"{attack.place}: {folder} has no capture {attack.capture!r}")
    trials = trials_of(captures, attacks)
    for place, trial in enumerate(trials):
        if not trial.attacks and (frames := labels_beside(trial.capture)):
            trials[place] = trial_of_frames(trial.capture, frames)
        elif not listed:
            raise UserError(
                f"{trial.capture.name} has no table of labels beside it, and {folder} no {ATTACKS}"
            )
    return trials


def trial_of_frames(capture: Input, frames: FrameLabels) -> Trial:
    """A capture whose frames are labelled."""
    extent, attacks, frames = attacks_of_frames(capture, frames)
    return Trial(capture, extent, attacks, frames)


def trials_of(
    captures: Sequence[Input], attacks: Sequence[Attack], *, are_all: bool = True
) -> list[Trial]:
    """Give each capture the attacks that name it, and those of its time that name none.

    Attacks that name another capture are left out. Unless the captures `are_all`, so are those
    that name none and are of another time.
    """
    extents = {each: extent_of(each) for each in captures}
    for attack in attacks:
        if (are_all or attack.capture) and (fault := out_of_time(attack, extents)):
            raise UserError(fault)
    return [
        Trial(
            capture,
            extent,
            [
                attack
                for attack in attacks
                if is_during(attack, extent)
                and (not attack.capture or is_named(capture.name, attack.capture))
            ],
        )
        for capture, extent in extents.items()
    ]
