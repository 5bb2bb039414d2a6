"""Captures as data: their slices are extracted on the way, with labels if any lie beside them."""

from collections.abc import Iterator
from copy import copy
from pathlib import Path

import pyarrow as pa

from capture.flows.stream import FlowStream
from capture.sources.files import Input
from capture.truth.attacks import read_attacks
from capture.truth.frames import FrameLabels
from capture.truth.labelling import label_ranges, labels_for
from capture.truth.sites import (
    Trial,
    attacks_file,
    labels_beside,
    read_site,
    trial_of_frames,
    trials_of,
)
from fusion_model.inputs.coverage import unseen
from fusion_model.inputs.table import Part, Table
from fusion_model.progress import Say
from fusion_model.sources.runs import load_slices


def site_parts(folder: Path, warn: Say) -> list[Part]:
    """Each capture of a site."""
    trials = read_site(folder)
    by_ranges = [each for each in trials if each.frames is None]
    attacks = list(dict.fromkeys(attack for each in by_ranges for attack in each.attacks))
    found = iter(label_ranges([[each.capture] for each in by_ranges], attacks, warn))
    return [_part(each.capture, each, each.frames or next(found), warn, folder) for each in trials]


def capture_part(capture: Input, file: Path, warn: Say) -> Part:
    """One capture, in `file`. It is labelled as it would be in the site that its folder is."""
    trial = None
    if frames := labels_beside(capture):
        trial = trial_of_frames(capture, frames)
        frames = trial.frames
    elif listed := attacks_file(file.parent):
        (frames,) = labels_for([capture], [listed], warn)
        (trial,) = trials_of([capture], read_attacks(listed), are_all=False)
    return _part(capture, trial, frames, warn, file.parent)


def _part(
    capture: Input, trial: Trial | None, frames: FrameLabels | None, warn: Say, folder: Path
) -> Part:
    site, told = folder.resolve().name, set[str]()

    def slices() -> Iterator[pa.RecordBatch]:
        stream = FlowStream([copy(capture)], slice_s=1.0, labels=[frames] if frames else None)
        yield from stream
        for warning in unseen(stream.summary):
            if warning not in told:  # Training reads a part several times.
                told.add(warning)
                warn(warning)

    attacks = [{"id": each.id, "kind": each.kind} for each in trial.attacks] if trial else []

    def load() -> Table:
        return load_slices(Path(capture.name), slices(), {"attacks": attacks}, False, None)

    name = f"{site}/{Path(capture.name).relative_to(folder)}"
    return Part(name, "testbed", load, trial=trial, site=site)
