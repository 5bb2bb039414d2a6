"""`gridrange detect`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from capture.flows import MAX_FLOWS
from gridrange.options import ModelOption, PlannedOption, WiringOption
from gridrange.terminal import remark, stop_on_signals, warn


def command(
    captures: Annotated[
        list[str] | None, Argument(help="Captures, merged by time; `-` is standard input.")
    ] = None,
    interface: Annotated[
        str | None, Option("--interface", "-i", help="Listen on this interface instead.")
    ] = None,
    model: ModelOption = None,
    wiring: WiringOption = None,
    planned: PlannedOption = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="EVE file; by default standard output.")
    ] = None,
    tier: Annotated[str, Option(help="both, edge or full.")] = "both",
    max_flows: Annotated[int, Option(help="Size of the flow table.")] = MAX_FLOWS,
) -> None:
    """Raise alerts, as Suricata EVE JSON, on captures, a pipe or an interface."""
    stop = stop_on_signals()
    _keep_pandas_out()

    from fusion_model.alerts import Alert
    from gridrange.workflows.detect import detect

    def show(alert: Alert) -> None:
        if alert.status == "new":
            remark(str(alert))

    result = detect(
        captures or (),
        interface=interface,
        model=model,
        tier=tier,
        wiring=wiring,
        planned=planned,
        output=output or "-",
        max_flows=max_flows,
        on_alert=show,
        progress=remark,
        stop=stop,
    )
    warn(result.warnings)
    counts = f"{result.packets:,} packets, {result.slices:,} slices, {result.dropped:,} dropped"
    remark(f"incidents: {len(result.alerts)} ({counts})")


def _keep_pandas_out() -> None:
    """Arrow imports pandas just to recognise its types, unless the first attempt fails.

    That would cost the detector a sixth of its memory. Code that asks for pandas still gets it.
    """
    import pyarrow as pa

    class Refusal:
        def find_spec(self, name: str, *_: object, **__: object) -> None:
            if name == "pandas":
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, refusal := Refusal())
    pa.array([])
    sys.meta_path.remove(refusal)
