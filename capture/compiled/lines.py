"""Join columns into lines of CSV."""

from typing import Any

import numpy as np

from capture.compiled.jit import Bytes, decimal, entry

IS_TEXT = -1
WIDEST_NUMBER = 11
_COMMA, _NEWLINE = b",\n"


@entry
def write_lines(numbers: Any, cursors: Any, ends: Any, text: Bytes, out: Bytes) -> int:
    """Write a line for each column of `numbers`, and return the length of them all.

    A cell that is `IS_TEXT` takes the string at its field's cursor, which then moves on.
    """
    at = 0
    for row in range(numbers.shape[1]):
        for field in range(len(numbers)):
            number = numbers[field, row] + 0
            if number == IS_TEXT:
                string, target = text[ends[cursors[field]] : ends[cursors[field] + 1]], out[at:]
                for index in range(np.uint64(len(string))):
                    target[index] = string[index]
                at += len(string)
                cursors[field] += 1
            else:
                at = decimal(out, at, number)
            out[at] = _COMMA
            at += 1
        out[at - 1] = _NEWLINE
    return at
