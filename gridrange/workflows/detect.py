"""Detect attacks in captures, on a pipe or on an interface."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import IO, Any

from capture.errors import UserError
from capture.flows import MAX_FLOWS
from capture.flows.ahead import one_ahead
from capture.flows.stream import FlowStream
from capture.output import check_ending, growing_file
from capture.paths import File, Files, several
from capture.sources.live import Interface, Pipe
from fusion_model.alerts import Alert
from fusion_model.detection.detector import Detector, SliceDetector
from fusion_model.inputs.coverage import unseen
from fusion_model.models.model import load_model
from fusion_model.progress import Say, silently
from gridrange.planned import planned_for
from gridrange.wiring import read_wiring

BATCH_ROWS = 8192  # Larger batches are hardly faster, and take more memory.


@dataclass(frozen=True)
class Detection:
    """What was read, and the alert that raised each incident."""

    packets: int
    slices: int
    dropped: int
    alerts: list[Alert]
    warnings: list[str]
    drift: list[str]


def detect(
    captures: Files = (),
    *,
    interface: str | None = None,
    model: File | None = None,
    tier: str = "both",
    wiring: File | None = None,
    planned: File | None = None,
    detector: SliceDetector | None = None,
    output: File | None = None,
    max_flows: int = MAX_FLOWS,
    on_alert: Callable[[Alert], None] = lambda _: None,
    progress: Say = silently,
    stop: Event | None = None,
) -> Detection:
    """Run a model, or a `detector` of your own, on `captures` merged by time or on an `interface`.

    Each alert, updates too, goes at once to `on_alert` and to the EVE file `output`. Setting `stop`
    ends the input: what has been read is still judged. The model is never changed.
    `planned` is a list of planned work, and by default that of the run that the captures are from.
    """
    paths = several(captures)
    if bool(paths) == bool(interface):
        raise UserError("name either captures (`-` for standard input) or an interface with -i")
    drift: list[str] = []

    def on_drift(message: str) -> None:
        drift.append(message)
        progress(message)

    if detector is None:
        work = planned_for(planned, [*paths, wiring])
        detector = Detector(
            load_model(model), tier, read_wiring(wiring), on_drift, planned=work, on_note=progress
        )
    stop = stop or Event()
    raised = []
    with ExitStack() as stack:
        listener = stack.enter_context(Interface(interface, stop)) if interface else None
        inputs: list[Any] = [listener] if listener else [_opened(p, stop, stack) for p in paths]
        live = any(isinstance(each, Interface | Pipe) for each in inputs)
        stream = FlowStream(
            inputs,
            slice_s=1.0,
            readings=isinstance(detector, Detector),
            max_flows=max_flows,
            batch_rows=BATCH_ROWS,
            live=live,
        )
        eve = stack.enter_context(_alert_file(Path(output))) if output else None

        def tell(alerts: list[Alert]) -> None:
            for alert in alerts:
                if eve:
                    eve.write(alert.eve_line())
                    eve.flush()
                if alert.status == "new":
                    raised.append(alert)
                on_alert(alert)

        batches: Iterator[Any] = ((batch, stream.complete_until_ns / 1e9) for batch in stream)
        if not live:
            batches = stack.enter_context(one_ahead(batches))
        try:
            for number, (batch, clock_s) in enumerate(batches):
                if listener and not number:
                    progress(f"listening on {interface}")
                tell(detector.feed(batch, clock_s))
                if stop.is_set() and not live:
                    progress("stopped before the end of the input")
                    break
        except UserError:
            # The packets before the damage in a capture still get their verdicts.
            tell(detector.finish())
            raise
        tell(detector.finish())
        dropped, summary = listener.dropped if listener else 0, stream.summary
        warnings = unseen(summary, may_be_empty=stop.is_set()) + (
            listener.warnings if listener else []
        )
    return Detection(summary.packets, summary.flows, dropped, raised, warnings, drift)


def _opened(path: str, stop: Event, stack: ExitStack) -> Pipe | str:
    """A pipe becomes one that can be stopped. The flow engine opens, or refuses, all else."""
    if path == "-":
        return "-" if sys.stdin.isatty() else Pipe("standard input", sys.stdin.fileno(), stop)
    if not Path(path).is_fifo():
        return path
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    stack.callback(os.close, descriptor)
    return Pipe(path, descriptor, stop)


def _alert_file(path: Path) -> AbstractContextManager[IO[str]]:
    if path == Path("-"):
        return nullcontext(sys.stdout)
    check_ending(path, "EVE JSON", (".jsonl", ".json"))
    return growing_file(path, "w")
