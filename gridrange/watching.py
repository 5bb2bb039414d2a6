"""Feed a detector a run's captures while they grow. It sees no label or true state."""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from capture import runs
from capture.flows.engine import FlowEngine
from fusion_model.alerts import Alert
from fusion_model.detection.detector import SliceDetector
from gridrange.production import SLICE_S
from gridrange.progress import Report
from gridrange.summary import alert_line
from testbed.planning.plan import Plan
from testbed.results.spool import Spool

_SOURCES = [runs.CAPTURE, runs.AIR]


class LiveDetection:
    """A listener for `produce`, which appends to the run's alerts file as alerts come."""

    def __init__(
        self,
        detector: SliceDetector,
        plan: Plan,
        folder: Path,
        *,
        has_air: bool,
        on_alert: Callable[[Alert, str], None],
        progress: Report,
    ) -> None:
        self.alerts: list[Alert] = []
        self._detector, self._plan, self._folder = detector, plan, folder
        self._on_alert, self._progress = on_alert, progress
        self._start = 0
        self._engine = FlowEngine(_SOURCES if has_air else _SOURCES[:1], slice_s=SLICE_S)

    def __call__(self, name: str, chunk: bytes) -> None:
        self._start = self._start or Spool(self._folder).started_at() or 0
        self._judge(self._engine.feed(_SOURCES.index(name), chunk))
        elapsed_s = max(self._engine.complete_until_ns / 1e9 - self._start, 0)
        self._progress("Running the scenario", min(elapsed_s / self._plan.duration_s, 0.999))

    def finish(self) -> None:
        """Judge the last slices, and close what is open."""
        self._judge(self._engine.close())
        self._record(self._detector.finish())

    def _judge(self, batches: list[pa.RecordBatch]) -> None:
        rows = pa.Table.from_batches(batches) if batches else None
        self._record(self._detector.feed(rows, self._engine.complete_until_ns / 1e9))

    def _record(self, alerts: list[Alert]) -> None:
        with (self._folder / runs.ALERTS).open("a") as file:
            file.writelines(alert.eve_line() for alert in alerts)
        self.alerts += alerts
        for alert in alerts:
            elapsed_s = alert.time - self._start
            self._on_alert(alert, f"at {elapsed_s:.0f} s: {alert_line(alert, self._plan)}")
