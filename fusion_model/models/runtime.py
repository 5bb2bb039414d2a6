"""Run exported networks with LiteRT, which needs no TensorFlow."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from fusion_model.models.card import ENCODER, HEAD

Batch = dict[str, NDArray[Any]]
"""A graph's inputs by name."""


@contextmanager
def native_logs_hidden() -> Iterator[None]:
    """Hide the start-up notes that LiteRT and TensorFlow write straight to standard error."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


class Graph:
    """One exported graph. Its batch size is fixed, so a row's result never depends on others."""

    def __init__(self, path: Path) -> None:
        with native_logs_hidden():
            self._interpreter = Interpreter(model_content=path.read_bytes(), num_threads=1)
            self._interpreter.allocate_tensors()
        self._inputs = {each["name"]: each for each in self._interpreter.get_input_details()}
        self._output = self._interpreter.get_output_details()[0]

    def __call__(self, inputs: Batch) -> NDArray[np.float32]:
        size, width = self._output["shape"]
        count = len(inputs[next(iter(self._inputs))])
        results = np.empty((count, width), np.float32)
        for start in range(0, count, size):
            filled = min(size, count - start)
            for name, detail in self._inputs.items():
                self._interpreter.tensor(detail["index"])()[:filled] = inputs[name][start:][:size]
            self._interpreter.invoke()
            results[start:][:size] = self._interpreter.get_tensor(self._output["index"])[:filled]
        return results


class LiteNetwork:
    """A network's head and, if it has one, its encoder, which sees each distinct item once."""

    def __init__(self, folder: Path, *, has_encoder: bool) -> None:
        self._head = Graph(folder / HEAD)
        self._encoder = Graph(folder / ENCODER) if has_encoder else None

    def __call__(self, batch: Batch) -> NDArray[np.float32]:
        if self._encoder is not None:
            encoded = np.pad(self._encoder(batch), ((1, 0), (0, 0)))
            batch = batch | {"context": encoded[batch["index"] + 1]}
        return self._head(batch)
