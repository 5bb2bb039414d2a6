"""Checks of a dataset's rows: their values, and how they repeat within and between splits."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from capture.dataset.findings import Finding
from capture.dataset.index import SPLITS, split_file
from capture.dataset.tables import batches
from capture.features import INPUTS
from capture.labels import LABELS

_MOST_CONFLICTING = 0.05
_MOST_NEAR_DUPLICATES = 0.9
_STEPS_PER_DOUBLING = 4  # so near-duplicates agree to within about a fifth in every feature


def numbers(batch: pa.RecordBatch, names: list[str]) -> NDArray[np.float64]:
    """A line for each column. A category becomes its index in its dictionary."""
    columns = (batch[name] for name in names)
    plain = (c.indices if pa.types.is_dictionary(c.type) else c for c in columns)
    return np.array([column.to_numpy(zero_copy_only=False) for column in plain], dtype=float)


def label_numbers(batch: pa.RecordBatch) -> NDArray[np.intp]:
    """Each row's place in `LABELS`."""
    return np.asarray(pd.Index(LABELS).get_indexer(batch["label"].to_pandas()))


def _hashes(lines: NDArray[np.float64]) -> NDArray[np.uint64]:
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(lines.T), index=False))


def check_rows(folder: Path) -> Iterator[Finding]:
    """Every check that compares rows. It holds a few hashes of each, and not the rows."""
    pieces, unusable = [], set()
    for number, split in enumerate(SPLITS):
        for batch in batches(split_file(folder, split), [*INPUTS, "label", "first_seen"]):
            lines = numbers(batch, INPUTS)
            finite = np.isfinite(lines)
            unusable |= {INPUTS[line] for line in np.flatnonzero(~finite.all(axis=1))}
            coarse = np.round(np.log2(1 + np.abs(np.where(finite, lines, 0))) * _STEPS_PER_DOUBLING)
            piece = {
                "split": np.int8(number),
                "label": label_numbers(batch).astype(np.int8),
                "time": batch["first_seen"].cast("int64").to_numpy(),
                "exact": _hashes(lines),
                "near": _hashes(coarse),
            }
            pieces.append(pd.DataFrame(piece))
    rows = pd.concat(pieces, ignore_index=True)
    yield Finding(
        check="values",
        summary=f"{len(unusable)} features have a NaN or an infinity, in {len(rows):,} rows",
        faults=[f"{name} has a NaN or an infinity" for name in sorted(unusable)],
    )

    attacks = rows[rows["label"] > 0]
    shared = int((attacks.groupby(["time", "exact"])["split"].nunique() > 1).sum())
    summary = f"{shared} attack rows are in two splits"
    yield Finding(check="shared rows", summary=summary, faults=[summary] if shared else [])

    pairs = rows.drop_duplicates(["exact", "label"])
    conflicting = rows["exact"].isin(pairs["exact"][pairs["exact"].duplicated()])
    yield _by_label(
        "conflicting labels", conflicting.groupby(rows["label"]).mean(), _MOST_CONFLICTING,
        "have the same features as a row with another label",
    )  # fmt: skip

    held_out = rows[rows["split"] > 0]
    known = held_out["near"].isin(rows["near"][rows["split"] == 0])
    yield _by_label(
        "near-duplicates", known.groupby(held_out["label"]).mean(), _MOST_NEAR_DUPLICATES,
        "outside the training split have a near-duplicate inside it",
    )  # fmt: skip


def _by_label(check: str, shares: "pd.Series[Any]", limit: float, what: str) -> Finding:
    figures = {LABELS[label]: round(float(shares[label]), 4) for label in shares.index.tolist()}
    sentences = {label: f"{share:.1%} of {label} rows {what}" for label, share in figures.items()}
    return Finding(
        check=check,
        summary=f"at most {sentences[max(figures, key=figures.__getitem__)]}",
        faults=[sentences[label] for label, share in figures.items() if share > limit],
        figures=figures,
    )
