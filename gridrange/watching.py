"""Feed a detector a run's captures while they grow. It sees no label or true state."""

from collections.abc import Callable
from typing import IO

import pyarrow as pa

from capture import runs
from capture.flows.engine import FlowEngine
from capture.paths import File
from fusion_model.alerts import Alert
from fusion_model.detection.detector import Detector, SliceDetector
from fusion_model.models.model import load_model
from gridrange.planned import work_of
from gridrange.production import SLICE_S
from gridrange.progress import Report
from gridrange.summary import alert_line
from gridrange.wiring import wiring_of
from testbed.planning.plan import Plan
from testbed.results.spool import Spool

_SOURCES = [runs.CAPTURE, runs.AIR]


def detector_for(plan: Plan, model: File | None, on_remark: Callable[[str], None]) -> Detector:
    """The model in this folder, or the bundled one, with the grid's wiring."""
    return Detector(load_model(model), "both", wiring_of(plan), on_remark, on_note=on_remark)


class LiveDetection:
    """A listener for an emulation, which writes to the run's alerts file as alerts come.

    A detector that fails is asked no more, so that the run is not lost. `fault` keeps its error.
    """

    def __init__(
        self,
        detector: SliceDetector,
        plan: Plan,
        spool: Spool,
        file: IO[str],
        *,
        has_air: bool,
        on_alert: Callable[[Alert, str], None],
        progress: Report,
    ) -> None:
        self.alerts: list[Alert] = []
        self.fault: Exception | None = None
        self._detector, self._plan, self._spool, self._file = detector, plan, spool, file
        self._on_alert, self._progress = on_alert, progress
        self._start = 0
        self._engine = FlowEngine(
            _SOURCES if has_air else _SOURCES[:1],
            slice_s=SLICE_S,
            readings=isinstance(detector, Detector),
        )

    def __call__(self, name: str, chunk: bytes) -> None:
        if not self._start:
            self._start = self._spool.started_at() or 0
            if isinstance(self._detector, Detector):
                self._detector.plan(work_of(self._plan, self._start))
        self._judge(self._engine.feed(_SOURCES.index(name), chunk))
        elapsed_s = max(self._engine.complete_until_ns / 1e9 - self._start, 0)
        self._progress("Running the scenario", min(elapsed_s / self._plan.duration_s, 0.999))

    def finish(self) -> list[str]:
        """Judge the last slices, close what is open, and return the flow engine's warnings."""
        self._judge(self._engine.close())
        self._ask(lambda: self._detector.finish())
        return self._engine.summary.warnings

    def _judge(self, batches: list[pa.RecordBatch]) -> None:
        rows = pa.Table.from_batches(batches) if batches else None
        self._ask(lambda: self._detector.feed(rows, self._engine.complete_until_ns / 1e9))

    def _ask(self, question: Callable[[], list[Alert]]) -> None:
        if self.fault:
            return
        lines = []
        try:
            for alert in question():
                words = f"at {alert.time - self._start:.0f} s: {alert_line(alert, self._plan)}"
                lines.append(alert.eve_line())
                self.alerts.append(alert)
                self._on_alert(alert, words)
        except Exception as error:
            self.fault = error
        self._file.writelines(lines)
        self._file.flush()
