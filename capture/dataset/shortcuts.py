"""How well one column alone gives a label away.

For each column and label, the training split chooses the set of the column's bins with the best
F1, and that rule is scored on the validation split. The test split is not read.

The score is rescaled so that flagging everything gets 0: a flood can be most of a capture's
frames, and then even a constant would have a high F1.
"""

import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from capture.dataset.findings import Finding
from capture.dataset.index import RUNS, Index, Split, split_file
from capture.dataset.repeats import label_numbers, numbers
from capture.dataset.tables import batches
from capture.features import INPUTS
from capture.labels import LABELS
from capture.provenance.pcapng import read_blocks
from capture.runs import CAPTURE
from capture.runs import LABELS as FRAME_LABELS

_BINS = 1 << 16
_FEATURE_BINS, _STEPS_PER_DOUBLING = 512, 8
_MOST_BY_FEATURE, _MOST_BY_IDENTITY = 0.98, 0.6
_ADDRESSES = ("src_ip", "dst_ip", "src_mac", "dst_mac")
_IDENTITY = (*_ADDRESSES, "src_port", "dst_port", "slice_start", "sensor_age_s")
_FIRST_EPHEMERAL_PORT = 32768

Counts = dict[str, NDArray[np.float64]]
"""For each column, how many rows of each label fall in each bin."""


def check_shortcuts(folder: Path, index: Index) -> Iterator[Finding]:
    """One finding for the features, and one for what must never be a feature."""
    train, validation = (_count(folder, index, split) for split in ("train", "validation"))
    for check, names, limit in (
        ("single features", INPUTS, _MOST_BY_FEATURE),
        ("identity", [name for name in train if name not in INPUTS], _MOST_BY_IDENTITY),
    ):
        best = {
            label: max((_score(train[name], validation[name], number), name) for name in names)
            for number, label in enumerate(LABELS)
            if number and validation[names[0]][number].any()
        }
        sentences = {
            label: f"{name} alone finds {label} with a score of {f1:.2f}"
            for label, (f1, name) in best.items()
        }
        yield Finding(
            check=check,
            summary=f"at best, {sentences[max(best, key=best.__getitem__)]}"
            if best
            else "no attacks",
            faults=[sentences[label] for label, (f1, _) in best.items() if f1 > limit],
            figures={f"{label} by {name}": round(f1, 3) for label, (f1, name) in best.items()},
        )


def _score(train: NDArray[np.float64], validation: NDArray[np.float64], label: int) -> float:
    bins = np.flatnonzero(train[label])
    if not len(bins):
        return 0.0
    totals = train[:, bins].sum(axis=0)
    order = np.argsort(-train[label, bins] / totals, kind="stable")
    scores = train[label, bins[order]].cumsum() / (totals[order].cumsum() + train[label].sum())
    chosen = validation[:, bins[order[: scores.argmax() + 1]]]
    f1, blind = (
        2 * flagged[label].sum() / max(flagged.sum() + validation[label].sum(), 1)
        for flagged in (chosen, validation)
    )
    return float(max(f1 - blind, 0) / (1 - blind)) if blind < 1 else 0.0


def _count(folder: Path, index: Index, split: Split) -> Counts:
    counts: Counts = {}

    def add(name: str, bins: NDArray[np.int64], labels: NDArray[np.intp], size: int) -> None:
        found = np.bincount(labels * size + bins % size, minlength=len(LABELS) * size)
        counts[name] = counts.get(name, 0) + found.reshape(len(LABELS), size).astype(float)

    for batch in batches(split_file(folder, split), [*INPUTS, *_IDENTITY, "label"]):
        labels = label_numbers(batch)
        for name, line in zip(
            INPUTS, np.nan_to_num(numbers(batch, INPUTS), posinf=0, neginf=0), strict=True
        ):
            if not pa.types.is_dictionary(batch[name].type):
                line = np.sign(line) * np.ceil(np.log2(1 + np.abs(line)) * _STEPS_PER_DOUBLING)
            add(name, line.astype(np.int64), labels, _FEATURE_BINS)
        for name, bins in _identity_bins(batch).items():
            add(name, bins, labels, _BINS)
    for run in (folder / RUNS / run.id for run in index.runs if run.split == split):
        frames = (block.frame for block in read_blocks(run / CAPTURE) if block.frame is not None)
        for batch in batches(run / FRAME_LABELS, ["label"]):
            ttls = np.array([_ttl(frame) for frame in islice(frames, len(batch))], np.int64)
            labels = label_numbers(batch)[: len(ttls)]
            add("a frame's TTL", ttls[ttls >= 0], labels[ttls >= 0], 256)
    return counts


def _ttl(frame: bytes) -> int:
    return frame[22] if frame[12:14] == b"\x08\x00" and len(frame) > 22 else -1


def _identity_bins(batch: pa.RecordBatch) -> dict[str, NDArray[np.int64]]:
    bins = {}
    for name in _ADDRESSES:
        coded = batch[name].fill_null("").dictionary_encode()
        codes = np.array([zlib.crc32(text.encode()) for text in coded.dictionary.to_pylist()])
        bins[name] = codes[coded.indices.to_numpy()]
    # A server's port is its service, which is a fair feature. A client's is chosen by chance.
    ports = np.maximum(batch["src_port"].to_numpy(), batch["dst_port"].to_numpy()).astype(np.int64)
    bins["the client's port"] = np.where(ports >= _FIRST_EPHEMERAL_PORT, ports // 64, 0)
    bins["the time of day"] = batch["slice_start"].cast("int64").to_numpy() // 10**9 % 86_400 // 600
    bins["the time into the run"] = batch["sensor_age_s"].to_numpy().astype(np.int64) // 5
    return bins
