"""Turn finished rows into columns."""

from typing import Any

import numpy as np

from capture.compiled.jit import entry


@entry
def transpose(rows: Any, count: int, fields: Any, columns: Any, start: int) -> None:
    """Set `columns[c, start + r]` to `rows[r, fields[c]]`, for `count` rows."""
    for column in range(len(fields)):
        field, out = fields[column], columns[column, start:]
        for row in range(np.uint64(count)):
            out[row] = rows[row, field]
