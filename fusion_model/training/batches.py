"""Draw the batches of an epoch, with the same number of rows from each source."""

from collections.abc import Iterator
from typing import Final

import numpy as np
from numpy.typing import NDArray

from fusion_model.models.runtime import Batch
from fusion_model.training.balance import BENIGN, SOME_ATTACK, Examples

_LONGEST_STRETCH: Final = 64
_ROWS_A_SERIES: Final = 8


def batches(
    examples: Examples,
    classes: int,
    size: int,
    steps: int,
    random: np.random.Generator,
    swap_share: float = 0,
) -> Iterator[tuple[Batch, NDArray[np.float32]]]:
    """`steps` batches of about `size` rows, each with its target probabilities."""
    inputs = examples.inputs
    share = size // len(examples.rows)
    # Neighbouring flows share their windows, so they are drawn in stretches and embedded once.
    stretch = min(_LONGEST_STRETCH, share, size // 2) if inputs.context == "flows" else 1
    drawn = []
    for rows in examples.rows.values():
        in_line = rows[np.argsort(inputs.rank[rows], kind="stable")]
        starts = np.arange(0, len(rows), stretch) + random.integers(stretch)
        starts = np.resize(random.permutation(starts), (steps, share // stretch, 1))
        drawn.append(in_line[(starts + np.arange(stretch)) % len(rows)].reshape(steps, -1))
    probabilities = np.vstack([np.eye(classes), np.full(classes, 1 / (classes - 1))])
    probabilities[SOME_ATTACK, BENIGN] = 0
    slices = np.flatnonzero(np.repeat([*examples.rows], drawn[0].shape[1]) == "testbed")
    for rows in np.hstack(drawn):
        batch = inputs.batch(rows)
        batch["remembered"] = np.isin(rows, examples.remembered)
        if swap_share:
            chosen = slices[random.random(len(slices)) < swap_share]
            _swap_circumstances(batch["record"], chosen, examples.services[rows[chosen]], examples)
        if inputs.context == "series":
            batch = _some_series(batch, size // _ROWS_A_SERIES, random)
        yield batch, probabilities[examples.targets[rows]].astype(np.float32)


def _swap_circumstances(
    records: NDArray[np.float32],
    chosen: NDArray[np.intp],
    services: NDArray[np.intp],
    examples: Examples,
) -> None:
    """Pass the circumstances of the `chosen` slices round among those of each service.

    An attack is seen in only a few runs, and a model would otherwise know it by theirs.
    """
    takers = chosen[np.argsort(services, kind="stable")]
    givers = chosen[::-1][np.argsort(services[::-1], kind="stable")]
    records[np.ix_(takers, examples.circumstances)] = records[
        np.ix_(givers, examples.circumstances)
    ]


def _some_series(batch: Batch, count: int, random: np.random.Generator) -> Batch:
    """Keep `count` of the series and mask the rest.

    A series costs fifty times as much as a record, and a model that always saw one would blame
    every row of a device under attack.
    """
    kept = random.permutation(len(batch["items"]))[:count]
    moved = np.full(len(batch["items"]) + 1, -1, np.int32)
    moved[kept] = np.arange(len(kept))
    items = np.pad(batch["items"][kept], ((0, count - len(kept)), (0, 0), (0, 0)))
    return batch | {"items": items, "index": moved[batch["index"]]}
