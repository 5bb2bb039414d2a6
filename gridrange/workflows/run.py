"""Run a scenario, with a detector watching.

Imports take seconds, so each group waits until a guest is booting on another core.
"""

from __future__ import annotations

import itertools
import shlex
import shutil
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from os import fspath
from pathlib import Path
from typing import IO, TYPE_CHECKING

from capture import runs
from capture.errors import UserError
from capture.output import new_folder
from capture.paths import File
from gridrange.progress import Report, silent
from testbed.engines.readiness import Readiness

if TYPE_CHECKING:
    from fusion_model.alerts import Alert
    from fusion_model.detection.detector import SliceDetector
    from gridrange.running import Run
    from testbed.results.spool import Spool


def run(
    scenario: File,
    *,
    grid: File | None = None,
    size: int | None = None,
    seed: int = 0,
    duration: float | None = None,
    out: File | None = None,
    model: File | None = None,
    detector: SliceDetector | None = None,
    engine: str = "auto",
    network: str = "auto",
    sensor: str | None = None,
    sensor_loss: float | None = None,
    shell: bool = False,
    on_remark: Callable[[str], None] = lambda _remark: None,
    on_alert: Callable[[Alert, str], None] = lambda _alert, _words: None,
    progress: Report = silent,
) -> Run:
    """Emulate a scenario into the folder `out`, by default a new one under `runs/`.

    The watcher is `detector`, or else the one trained in the folder `model`, or else the bundled
    one, with the grid's wiring and planned work.
    `on_alert` gets each alert as it comes, and the same in words.
    `on_remark` is told which engine and network are used and why, and of any drift.
    `sensor` is where the captures are taken, and `sensor_loss` the percentage that they miss.
    With `shell`, the terminal has a prompt on the running grid.
    """
    began, readiness = time.monotonic(), Readiness()
    with ThreadPoolExecutor() as pool:
        if engine in ("auto", "warp") and not shell:
            pool.submit(readiness.engine_obstacle, "warp")
        from testbed.engines.runner import started
        from testbed.planning.planner import make_plan
        from testbed.planning.scenario import load_scenario
        from testbed.planning.schedule import needs_radio
        from testbed.results.spool import Spool

    plan = make_plan(
        load_scenario(fspath(scenario)),
        fspath(scenario),
        seed=seed,
        grid_name=None if grid is None else fspath(grid),
        size=size,
        duration_s=duration,
        sensor=sensor,
        sensor_loss_percent=sensor_loss,
    )
    if shell and engine == "warp":
        raise UserError("a shell needs the host engine, which runs in real time")
    choice = readiness.choose(
        "host" if shell and engine == "auto" else engine,
        network,
        needs_radio=needs_radio(plan),
        has_firewall=any(router.is_firewall for router in plan.routers),
    )
    if model is not None and detector is None:  # so that a bad one is refused before any work
        from gridrange.watching import detector_for

        detector = detector_for(plan, model, on_remark)
    with (
        _numbered_folder(plan.scenario) if out is None else nullcontext(Path(out)) as folder,
        new_folder(folder, runs.MANIFEST) as work,
        _watched(folder, spool := Spool(folder)) as alerts,
        ExitStack() as world,
    ):
        for remark in (*plan.remarks, *choice.remarks):
            on_remark(remark)
        if choice.network == "wired" and any(device.movement for device in plan.devices):
            on_remark("The wired network has no radio, so its stations do not move")
        pace = ", in real time" if choice.engine == "host" else ""
        on_remark(
            f"Running {plan.scenario} for {plan.duration_s:g} s on {plan.grid} "
            f"({len(plan.devices)} devices, seed {seed}), with the {choice.engine} engine and the "
            f"{choice.network} network{pace}"
        )
        on_remark(f"To watch it: gridrange view {shlex.quote(str(folder))}")
        # On the host engine, the scenario's time would run on meanwhile.
        early = (
            world.enter_context(started(plan, choice, spool)) if choice.engine == "warp" else None
        )
        progress("Loading the flow engine", None)
        from gridrange.running import complete
        from gridrange.watching import LiveDetection, detector_for

        live = LiveDetection(
            detector or detector_for(plan, None, on_remark), plan, spool, alerts,
            has_air=choice.network != "wired" and plan.sensor_hears_air,
            on_alert=on_alert, progress=progress,
        )  # fmt: skip
        progress("Starting the grid", None)
        emulation = early or world.enter_context(started(plan, choice, spool))
        result = complete(
            emulation, live, folder, work, on_remark, progress, shell=shell, began=began
        )
    if live.fault:
        place = traceback.extract_tb(live.fault.__traceback__)[-1]
        raise UserError(
            f"the detector failed with {live.fault!r} ({Path(place.filename).name}, line "
            f"{place.lineno}); the run went on without it, and is whole in {folder}"
        ) from live.fault
    return result


@contextmanager
def _watched(folder: Path, spool: Spool) -> Iterator[IO[str]]:
    """What others follow while a run goes on. A failure leaves the spool, whose log explains it."""
    with (folder / runs.ALERTS).open("x") as alerts:
        try:
            yield alerts
        except (KeyboardInterrupt, SystemExit):
            shutil.rmtree(spool.folder, ignore_errors=True)
            raise
        finally:
            (folder / runs.ALERTS).unlink(missing_ok=True)


@contextmanager
def _numbered_folder(scenario: str) -> Iterator[Path]:
    for number in itertools.count(1):
        with suppress(FileExistsError):
            folder = Path("runs", f"{scenario}-{number}")
            folder.mkdir(parents=True)
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()
