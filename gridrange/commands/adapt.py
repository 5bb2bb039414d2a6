"""`gridrange adapt`."""

from typing import Annotated

from typer import Argument, Option

from gridrange.options import ModelOption, OutModel, PlannedOption, WiringOption
from gridrange.terminal import remark, say, warn

_SHOWN = 10


def command(
    captures: Annotated[list[str], Argument(help="Captures of the site's normal traffic.")],
    out: OutModel,
    model: ModelOption = None,
    wiring: WiringOption = None,
    planned: PlannedOption = None,
    all_normal: Annotated[
        bool, Option("--all-normal", help="Learn even what looks like an attack.")
    ] = False,
) -> None:
    """Learn a site's profile from its normal traffic, and calibrate a model to it."""
    from gridrange.workflows.adapt import adapt

    done = adapt(captures, out, model=model, wiring=wiring, planned=planned, all_normal=all_normal)
    warn(done.warnings)
    say(f"Read {done.slices:,} slices in {done.seconds:,} s, with {done.alerts_before} alerts.")
    say(f"The site has {done.hosts:,} hosts. {done.page} lists them, and what each does.")
    for service, allowed in done.allowances.items():
        say(f"{service} that looks like this site's is less readily called {', '.join(allowed)}.")
    say(
        f"What the site does less often than every {done.seconds / 3:,.0f} s may be missing from "
        f"the capture, so up to {done.unexcluded_alerts_per_day:,.0f} false alerts a day cannot be "
        "ruled out. An attack that lasted throughout would have passed for normal."
    )
    if found := done.possible_attacks:
        fate = "are now normal too" if all_normal else "were left out (--all-normal learns them)"
        lines = [f"warning: the capture may hold an attack. These {len(found)} incidents {fate}:"]
        lines += [*map(str, found[:_SHOWN]), *["..."] * (len(found) > _SHOWN)]
        remark("\n  ".join(lines))
    say(f"The adapted model is in {out}")
