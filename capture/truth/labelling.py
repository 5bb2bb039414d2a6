"""From a file of ground truth, of either form, to the labels of each capture's frames."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Final

import numpy as np

from capture.errors import UserError
from capture.sources.files import Input
from capture.tables.delimited import read_table
from capture.tables.sheet import NoTableError, is_parquet, read_parquet_sheet
from capture.truth import attacks as listed
from capture.truth import frames
from capture.truth.attacks import Attack, is_named
from capture.truth.frames import FrameLabels
from capture.truth.ranges import Ranges
from capture.truth.survey import Extent, extent_of, survey
from capture.truth.times import spelt
from capture.truth.words import CHOICES, FRAME_LABELS

Warn = Callable[[str], None]
_FORMS: Final = "the columns start, end and label, nor the columns frame and label"
_ROWS_SHOWN: Final = 3


def read_truth(path: Path) -> list[Attack] | FrameLabels:
    """A list of attacks, or the labels of frames."""
    if not path.is_file():
        raise UserError(f"{path} does not exist" if not path.exists() else f"{path} is no file")
    if is_parquet(path):
        sheet = read_parquet_sheet(path, may_be_empty=True)
    else:
        starts = (listed.is_header, frames.is_header, frames.is_bare_start)
        sheet = read_table(path, starts, f"has neither {_FORMS}", may_be_empty=True)
    if listed.is_header(sheet.header or []):
        return listed.attacks_in(sheet)
    if not frames.is_header(sheet.header or []) and len(sheet.columns) > 2:
        raise NoTableError(f"{path} has neither {_FORMS}")
    if not len(sheet.lines) and not is_parquet(path):
        raise UserError(f"{path} has a header and no rows")
    return frames.frames_in(sheet)


def labels_for(
    captures: Sequence[Input], given: Sequence[Any], warn: Warn, *, apart: bool = False
) -> list[Any]:
    """The flow engine's `labels`, from one list of attacks for all, or from a file for each.

    Captures that are not `apart` show one network, and what one says of a host holds for all.
    """
    truths = [read_truth(Path(one)) if isinstance(one, str | PathLike) else one for one in given]
    if len(truths) == 1 and isinstance(attacks := truths[0], list):
        _check_names(captures, attacks, Path(given[0]), warn)
        groups = [[each] for each in captures] if apart else [captures]
        return label_ranges(groups, attacks, warn)
    if len(truths) != len(captures):
        return truths  # The engine refuses them.
    return [
        labels_for([capture], [path], warn)[0] if isinstance(truth, list) else truth
        for capture, path, truth in zip(captures, given, truths, strict=True)
    ]


def label_ranges(
    groups: Sequence[Sequence[Input]], attacks: Sequence[Attack], warn: Warn
) -> list[FrameLabels]:
    """The labels of each capture of each group. Rows that name another capture are passed over."""
    labelled, matched = [], set[str]()
    extents: dict[Input, Extent] = {}
    for group in groups:
        own = [each for each in attacks if any(_is_for(capture, each) for capture in group)]
        if unknown := next((each for each in own if each.label not in FRAME_LABELS), None):
            raise UserError(
                f"{unknown.place}: the label is {unknown.label[:40]!r}; {CHOICES}. "
                "A name of your own can go in the column `kind`"
            )
        if not own:
            labelled += [FrameLabels.none()] * len(group)
            continue
        found = survey(group, own)
        extents |= zip(group, found.extents, strict=True)
        labelled += _labels(group, found.extents, own, Ranges(found), matched)
    own = [each for each in attacks if any(_is_for(capture, each) for capture in extents)]
    _report(own, matched, extents, warn)
    return labelled


def out_of_time(attack: Attack, extents: dict[Input, Extent]) -> str | None:
    """What to say if an attack is in the time of none of the captures that it may be in."""
    spans = {capture: each for capture, each in extents.items() if _is_for(capture, attack)}
    if not spans or any(is_during(attack, each) for each in spans.values()):
        return None
    nearest = min(spans, key=lambda capture: abs(spans[capture].start_us - attack.start_us))
    return (
        f"{attack.place}: the range {spelt(attack.start_us)} to {spelt(attack.end_us)} matches no "
        f"packet. {nearest.name} runs from {spelt(spans[nearest].start_us)} to "
        f"{spelt(spans[nearest].end_us)}; check the date and the time zone"
    )


def is_during(attack: Attack, extent: Extent) -> bool:
    """Whether some of an attack's time is within a capture's."""
    return attack.start_us <= extent.end_us and extent.start_us <= attack.end_us


def _is_for(capture: Input, attack: Attack) -> bool:
    return not attack.capture or is_named(capture.name, attack.capture)


def _labels(
    captures: Sequence[Input],
    extents: list[Extent],
    attacks: list[Attack],
    ranges: Ranges,
    matched: set[str],
) -> list[FrameLabels]:
    """Where ranges overlap, a frame goes to the stronger role, and then to the shorter range."""
    bounds = np.cumsum([0, *(each.packets for each in extents)])
    roles, owners = np.zeros(bounds[-1], np.int8), np.zeros(bounds[-1], np.int32)
    by_length = sorted(attacks, key=lambda each: each.end_us - each.start_us)
    for place, attack in enumerate(by_length):
        numbers, own_roles = ranges.roles(attack)
        allowed = np.array([_is_for(capture, attack) for capture in captures])
        takes = allowed[np.searchsorted(bounds, numbers, "right") - 1]
        if takes.any():
            matched.add(attack.id)
        takes &= own_roles > roles[numbers]
        roles[numbers[takes]], owners[numbers[takes]] = own_roles[takes], place
    labels = np.array([FRAME_LABELS.index(each.label) for each in by_length], np.int8)
    ids: list[str | None] = [each.id for each in by_length]
    found = []
    for first, extent in zip(bounds, extents, strict=False):
        numbers = np.flatnonzero(roles[first : first + extent.packets])
        owner, role = owners[first + numbers], roles[first + numbers]
        found.append(FrameLabels(numbers, labels[owner], role, owner, ids, extent.packets))
    return found


def _report(
    attacks: list[Attack], matched: set[str], extents: dict[Input, Extent], warn: Warn
) -> None:
    """An attack can leave no packet where a sensor stands, but not all of them."""
    faults = []
    for attack in (each for each in attacks if each.id not in matched):
        if (fault := out_of_time(attack, extents)) and attack.capture:
            raise UserError(fault)
        hosts = attack.attackers or attack.victims
        faults.append(
            fault
            or f"{attack.place}: the range {spelt(attack.start_us)} to {spelt(attack.end_us)} "
            f"matches no packet{f' of {hosts}' if hosts else ''}; check its times and addresses"
        )
    if faults and not matched:
        raise UserError(faults[0] + (". No other row matches one either" if faults[1:] else ""))
    for fault in faults[:_ROWS_SHOWN]:
        warn(fault)
    if faults[_ROWS_SHOWN:]:
        warn(f"{len(faults) - _ROWS_SHOWN:,} more ranges match no packet")
    if vague := [each for each in attacks if not each.attackers and each.id in matched]:
        what = "its victim's unusual traffic" if vague[0].victims else "all traffic"
        warn(f"{vague[0].place} names no attacker, so {what} of that time gets its label")


def _check_names(captures: Sequence[Input], attacks: list[Attack], path: Path, warn: Warn) -> None:
    """A capture that was renamed must not pass for a benign one."""
    unlisted = [one for one in captures if not any(_is_for(one, each) for each in attacks)]
    folders = {path.parent, *(Path(each.name).parent for each in captures)}
    files = [str(file) for folder in folders if folder.is_dir() for file in folder.iterdir()]
    files += [each.name for each in captures]
    names = {each.capture for each in attacks}
    lost = {name for name in names if not any(is_named(file, name) for file in files)}
    for capture in unlisted:
        extent = extent_of(capture) if lost else Extent()
        for attack in attacks:
            if attack.capture in lost and is_during(attack, extent):
                raise UserError(
                    f"{attack.place} is in the time of {capture.name}, but names the capture "
                    f"{attack.capture!r}; if they are the same, give them one name"
                )
        warn(f"{path} lists no attack for {capture.name}, so all of it is benign")
