"""A site: a folder of captures with an attacks.csv, and which attacks are in which capture."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Final

from capture.compiled.frames import BAD_TIME, HEARTBEAT
from capture.errors import UserError
from capture.sources.container import Chunk, Container
from capture.sources.files import Input, bare_name, find_inputs
from capture.truth.attacks import Attack, read_attacks
from capture.truth.times import spelt

ATTACKS: Final = "attacks.csv"
_READ_BYTES: Final = 1 << 20


@dataclass(frozen=True)
class Trial:
    """One capture, the times of its first and last packet, and the attacks in it."""

    capture: Input
    start_us: int
    end_us: int
    attacks: list[Attack]


def attacks_file(folder: Path) -> Path | None:
    """The list of attacks in a folder, in any letter case."""
    found = (each for each in sorted(folder.iterdir()) if bare_name(each.name).lower() == ATTACKS)
    return next(found, None)


def read_site(folder: Path) -> list[Trial]:
    """Every capture in a folder. One that has no attack listed is benign."""
    if not (listed := attacks_file(folder)):
        raise UserError(f"{folder} has no {ATTACKS}")
    attacks, captures = read_attacks(listed), find_inputs([folder])
    for attack in attacks:
        if attack.capture and not any(is_named(each, attack) for each in captures):
            raise UserError(f"{attack.place}: {folder} has no capture {attack.capture!r}")
    return trials_of(captures, attacks)


def is_named(capture: Input, attack: Attack) -> bool:
    """Whether a row's `capture` is this one: packed or not, with or without its ending."""
    path = PurePath(bare_name(capture.name).lower())
    typed = PurePath(bare_name(attack.capture.replace("\\", "/")).lower()).parts
    return any(each.parts[-len(typed) :] == typed for each in (path, path.with_suffix("")))


def trials_of(captures: Sequence[Input], attacks: Sequence[Attack]) -> list[Trial]:
    """Give each capture the attacks that name it, and those of its time that name none.

    Attacks that name some other capture are left out.
    """
    trials = [Trial(each, *_span_us(each), []) for each in captures]
    for attack in attacks:
        named = [each for each in trials if not attack.capture or is_named(each.capture, attack)]
        during = [
            each
            for each in named
            if attack.start_us <= each.end_us and each.start_us <= attack.end_us
        ]
        if named and not during:
            raise UserError(_out_of_time(attack, named))
        for trial in during:
            trial.attacks.append(attack)
    return trials


def chunks_of(capture: Input) -> Iterator[Chunk]:
    """The frames of a capture, which is left unread. Each chunk is good until the next."""
    if capture.size is None:
        raise UserError(f"{capture.name} can be read only once; save it as a file to label it")
    container, buffer = Container(capture.name), memoryview(bytearray(_READ_BYTES))
    with closing(copy(capture)) as source:
        while count := source.read(buffer):
            yield from container.feed(buffer[:count])
    yield from container.last_frames()
    container.end()


def _span_us(capture: Input) -> tuple[int, int]:
    ends = []
    for _, frames in chunks_of(capture):
        kinds = frames["link_type"]
        if len(times := frames["time"][(kinds != HEARTBEAT) & (kinds != BAD_TIME)]):
            ends += [int(times.min()) // 1000, int(times.max()) // 1000]
    return min(ends, default=0), max(ends, default=0)


def _out_of_time(attack: Attack, trials: list[Trial]) -> str:
    nearest = min(trials, key=lambda each: abs(each.start_us + each.end_us - 2 * attack.start_us))
    return (
        f"{attack.place}: the range {spelt(attack.start_us)} to {spelt(attack.end_us)} matches no "
        f"packet. {nearest.capture.name} runs from {spelt(nearest.start_us)} to "
        f"{spelt(nearest.end_us)}; check the date and the time zone"
    )
