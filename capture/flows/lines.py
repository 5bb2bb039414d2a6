"""Batches as CSV. Most cells are small whole numbers, which Arrow's own writer prints slowly."""

from typing import Any

import numpy as np
import pyarrow as pa

from capture.compiled.lines import IS_TEXT, WIDEST_NUMBER, write_lines

_LARGEST = 2**30  # Exact in every type of column.


def _split(column: pa.Array, numbers: Any) -> pa.Array:
    """Put a column's whole numbers in `numbers`, and return its other cells as strings."""
    type_ = column.type
    if not pa.types.is_integer(type_) and not pa.types.is_floating(type_):
        numbers[:] = IS_TEXT
        if pa.types.is_timestamp(type_) and type_.tz:
            import pyarrow.compute as pc  # Slow to load, and only CSV needs it.

            # It is always UTC, and Arrow would need the system's time zone files to say so.
            naive = column.view(pa.timestamp(type_.unit)).cast(pa.string())
            return pc.binary_join_element_wise(naive, "Z", "")
        return column.cast(pa.string())
    values = np.from_dlpack(column)
    numbers[:] = values.clip(0, _LARGEST)
    is_text = numbers != values
    if not is_text.any():
        return pa.nulls(0, pa.string())
    numbers[is_text] = IS_TEXT
    rest = values[is_text]
    return pa.Array.from_buffers(type_, len(rest), [None, pa.py_buffer(rest)]).cast(pa.string())


def csv_lines(batch: pa.RecordBatch) -> memoryview:
    """The rows, without a header. No cell needs quotes: each is a number or one of our words."""
    # The spare cache line keeps the fields from all falling in the same cache set.
    numbers = np.empty((batch.num_columns, len(batch) + 16), np.int32)[:, : len(batch)]
    strings = [_split(*each) for each in zip(batch.columns, numbers, strict=True)]
    cursors = np.cumsum([0, *map(len, strings)])
    _, ends, text = pa.concat_arrays(strings).buffers()
    out = np.frombuffer(pa.allocate_buffer(numbers.size * WIDEST_NUMBER + len(text)), np.uint8)
    size = write_lines(
        numbers, cursors, np.frombuffer(ends, np.int32), np.frombuffer(text, np.uint8), out
    )
    return out[:size].data
