"""Make a run's folder from a plan: emulate, label, and extract flows."""

import platform
import shutil
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from capture import runs
from capture.flows.stream import FlowStream
from capture.flows.writer import write_flows
from gridrange.planned import work_of, write_planned
from gridrange.progress import Report, silent
from gridrange.wiring import wiring_of
from testbed.engines.readiness import Choice
from testbed.engines.runner import Emulation, Outcome, started
from testbed.planning.plan import Plan
from testbed.results.spool import Spool
from testbed.results.writing import write_results

SLICE_S = 1.0
_RECORDED_VERSIONS = ("gridrange", "mininet", "power-grid-model", "pymodbus", "paho-mqtt", "dnp3py")


def produce(
    plan: Plan,
    choice: Choice,
    source: Spool,
    folder: Path,
    check: Callable[[], None] = lambda: None,
) -> runs.Manifest:
    """Fill an empty `folder`. The caller adds what it likes, and then writes the manifest."""
    with started(plan, choice, source) as emulation:
        outcome = emulation.follow(lambda _name, _chunk: None, check, shell=False)
    return finish(emulation, outcome, folder)


def finish(
    emulation: Emulation, outcome: Outcome, folder: Path, progress: Report = silent
) -> runs.Manifest:
    """The same, of an emulation that has ended."""
    plan, choice, source = emulation.plan, emulation.choice, emulation.source
    progress("Labelling packets", None)
    attacks = write_results(plan, outcome, source, folder)
    shutil.rmtree(source.folder)
    (folder / runs.WIRING).write_text(wiring_of(plan).model_dump_json())
    write_planned(work_of(plan, outcome.start), folder / runs.PLANNED)
    progress("Extracting flows", None)
    copies = extract_flows(folder, folder / runs.FLOWS)
    return runs.Manifest(
        scenario=plan.scenario,
        grid=plan.grid,
        seed=plan.seed,
        engine=choice.engine,
        network=choice.network,
        start=outcome.start,
        duration_s=plan.duration_s,
        wall_s=round(time.monotonic() - emulation.began, 2),
        packets=outcome.packets[runs.CAPTURE],
        air_packets=outcome.packets.get(runs.AIR, 0),
        copies=copies,
        dropped=sum(outcome.dropped.values()),
        impairments=outcome.impairments,
        attacks=attacks,
        detection=None,
        versions={"kernel": outcome.kernel, "python": platform.python_version()}
        | {name: version(name) for name in _RECORDED_VERSIONS},
        isolation=outcome.isolation,
        plan=plan.model_dump(mode="json"),
    )


def extract_flows(folder: Path, target: Path) -> int:
    """Write the labelled one-second slices of a run's captures, and count the copies left out."""
    captures, labels = runs.labelled_captures(folder)
    stream = FlowStream(captures, slice_s=SLICE_S, labels=labels)
    write_flows(stream, target, overwrite=True)
    return sum(stream.summary.skipped.get(reason, 0) for reason in ("routed_copy", "mesh_copy"))
