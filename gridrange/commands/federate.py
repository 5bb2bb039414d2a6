"""`gridrange federate`."""

from typing import Annotated

from typer import Option

from fusion_model.federation import LOOPBACK
from gridrange.options import Data, OutModel, Tls


def command(
    data: Data,
    out: OutModel,
    coordinator: Annotated[str, Option(metavar="HOST:PORT")] = LOOPBACK,
    tls: Tls = None,
    wait: Annotated[float, Option(help="Seconds to wait for the coordinator.")] = 60,
) -> None:
    """Train together with other sites, without sharing this one's data."""
    from fusion_model.progress import to_stderr
    from gridrange.workflows.federate import federate

    model = federate(data, out, coordinator=coordinator, tls=tls, wait_s=wait, progress=to_stderr)
    print(f"{model.card.settings.arch} for {', '.join(model.card.classes)} is in {out}")
