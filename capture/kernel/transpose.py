"""Turn finished rows into columns."""

from typing import Any

from capture.kernel.jit import entry

_ROWS_AT_ONCE = 32  # These stay in the nearest cache while each column takes its share.


@entry
def transpose(rows: Any, fields: Any, columns: Any) -> None:
    """Set `columns[c, r]` to `rows[r, fields[c]]`."""
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        block = rows[start : start + _ROWS_AT_ONCE]
        for column in range(len(fields)):
            field, out = fields[column], columns[column, start:]
            for row in range(len(block)):
                out[row] = block[row, field]
