"""Records: annotated classes that are both a NumPy layout for Numba and a type for mypy."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, get_args, get_origin

import numpy as np

from capture.compiled.jit import Bytes
from capture.features import FEATURES

Int32 = Annotated[int, np.int32]
SECOND = 1_000_000_000
"""Times in the engine are whole nanoseconds."""
MINUTE = 60 * SECOND
DAY = 86400 * SECOND


def _layout(annotation: Any) -> Any:
    if get_origin(annotation) is not Annotated:
        is_record = issubclass(annotation, Record)
        return np.dtype(annotation.dtype if is_record else annotation)
    type_, detail = get_args(annotation)
    if isinstance(detail, int):
        return np.dtype((np.uint8 if type_ == Bytes else _layout(get_args(type_)[0]), (detail,)))
    return np.dtype(detail)


class Record:
    """Fields are `int`, `float`, `bool`, records, `Annotated[list[T], n]` or `Annotated[T, dtype]`.

    `Annotated[Bytes, n]` is an array of n bytes. A record is never instantiated: compiled code gets
    references into arrays of its `dtype`.
    """

    dtype: ClassVar[np.dtype[np.void]]
    _fields: ClassVar[tuple[tuple[str, np.dtype[Any]], ...]] = ()

    def __init_subclass__(cls) -> None:
        cls._fields += tuple((name, _layout(type_)) for name, type_ in cls.__annotations__.items())
        cls.dtype = np.dtype(list(cls._fields), align=True)


def feature_layout(columns: Iterable[str], prefix: str = "") -> np.dtype[np.void]:
    """A record with a field for each column of the feature table, named without `prefix`."""
    fields = [
        (name.removeprefix(prefix), FEATURES[name].type.replace("category", "int8"))
        for name in columns
    ]
    return np.dtype(sorted(fields, key=lambda field: -np.dtype(field[1]).itemsize), align=True)
