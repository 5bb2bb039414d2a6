"""Where a dataset's runs are made: on this machine, or on a Dask cluster's workers."""

import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from capture.errors import UserError
from capture.extras import require_extra
from capture.output import inside
from capture.runs import MANIFEST
from gridrange.production import produce
from testbed.engines.readiness import Choice, Readiness
from testbed.planning.plan import Plan
from testbed.planning.schedule import needs_radio
from testbed.results.spool import Spool

Check = Callable[[], None]
"""Raises when the build has been called off."""
_CHUNK_BYTES = 32 << 20
_CONNECT_S = 20
_choosing = threading.Lock()


@dataclass(frozen=True)
class Workers:
    """A way to fill a folder with a finished run, and how many to make at once."""

    make: Callable[[Plan, Path, Check], None]
    slots: int


@cache
def _readiness() -> Readiness:
    return Readiness()


def choice_for(plan: Plan, engine: str, network: str) -> Choice:
    """How this machine would run a plan."""
    with _choosing:
        return _readiness().choose(engine, network, needs_radio=needs_radio(plan))


def _make(plan: Plan, folder: Path, engine: str, network: str, check: Check) -> None:
    manifest = produce(plan, choice_for(plan, engine, network), Spool(folder), folder, check=check)
    if manifest.dropped:
        raise UserError(f"the sensor dropped {manifest.dropped} packets")
    manifest.write(folder)


@contextmanager
def local_workers(jobs: int | None, engine: str, network: str) -> Iterator[Workers]:
    """One run a core. Each is a world of its own, so a thread is enough to look after it."""
    yield Workers(
        lambda plan, folder, check: _make(plan, folder, engine, network, check),
        jobs or len(os.sched_getaffinity(0)),
    )


def _make_on_worker(plan: Plan, engine: str, network: str) -> tuple[str, Path, dict[str, int]]:
    from distributed import get_worker

    # If the worker dies, Dask purges its folder when another starts on that machine.
    worker = get_worker()
    folder = Path(tempfile.mkdtemp(dir=worker.local_directory))
    try:
        _make(plan, folder, engine, network, lambda: None)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return worker.address, folder, {path.name: path.stat().st_size for path in folder.iterdir()}


def _read_chunk(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(_CHUNK_BYTES)


@contextmanager
def cluster_workers(address: str, jobs: int | None, engine: str, network: str) -> Iterator[Workers]:
    """Runs are made in each worker's own folder and fetched in chunks, so no disk is shared."""
    require_extra("cluster", "building on a cluster")
    from distributed import Client

    try:
        client: Any = Client(address, timeout=_CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise UserError(f"cannot reach a Dask scheduler at {address}: {error}") from error

    def result(future: Any, check: Check) -> Any:
        while not future.done():
            check()
            with suppress(TimeoutError):
                future.exception(timeout=0.5)
        return future.result()

    def make(plan: Plan, folder: Path, check: Check) -> None:
        made = client.submit(_make_on_worker, plan, engine, network, pure=False)
        worker, remote, sizes = result(made, check)
        # `run` goes straight to that worker, without waiting behind the run that it has next.
        try:
            for name in sorted(sizes, key=MANIFEST.__eq__):
                with inside(folder, name).open("wb") as file:
                    for offset in range(0, sizes[name], _CHUNK_BYTES):
                        file.write(
                            client.run(_read_chunk, remote / name, offset, workers=[worker])[worker]
                        )
        finally:
            with suppress(OSError):
                client.run(shutil.rmtree, remote, workers=[worker])

    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_S)
        except TimeoutError as error:
            raise UserError(f"the Dask scheduler at {address} has no workers") from error
        yield Workers(make, jobs or sum(client.nthreads().values()))
