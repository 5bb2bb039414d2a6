"""Arrow arrays without `pa.array`, which would import pandas, and that takes a while."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa


def wrapped(type_: pa.DataType, length: int, *buffers: Any) -> pa.Array:
    """An array over some buffers, without a copy."""
    parts = [None if buffer is None else pa.py_buffer(buffer) for buffer in buffers]
    return pa.Array.from_buffers(type_, length, parts)


def numbers(type_: pa.DataType, values: Any) -> pa.Array:
    """An array over a NumPy one of the same width."""
    return wrapped(type_, len(values), None, values)


def strings(values: Sequence[str]) -> pa.Array:
    """An array of strings."""
    encoded = [value.encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return wrapped(pa.string(), len(values), None, offsets, b"".join(encoded))
