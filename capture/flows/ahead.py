"""Read a file on one core while another uses what was read."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

_Item = TypeVar("_Item")


@contextmanager
def one_ahead(items: Iterator[_Item]) -> Iterator[Iterator[_Item]]:
    """The same items, each made while the one before it is used.

    Leaving waits for the item in hand, so they must not come from a pipe.
    """

    def take() -> Iterator[_Item]:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item

    with ThreadPoolExecutor(1) as thread:
        yield take()
