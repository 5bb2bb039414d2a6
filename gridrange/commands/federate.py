"""`gridrange federate`."""

from typing import Annotated

from typer import Option

from fusion_model.federation import LOOPBACK
from gridrange.options import Data, OutModel, Tls
from gridrange.terminal import remark, say


def command(
    data: Data,
    out: OutModel,
    coordinator: Annotated[str, Option(metavar="HOST:PORT")] = LOOPBACK,
    tls: Tls = None,
    wait: Annotated[float, Option(help="Seconds to wait for the coordinator.")] = 60,
) -> None:
    """Train together with other sites, without sharing this one's data."""
    from gridrange.workflows.federate import federate

    model = federate(data, out, coordinator=coordinator, tls=tls, wait_s=wait, progress=remark)
    say(f"{model.card.settings.arch} for {', '.join(model.card.classes)} is in {out}")
