"""How much of a capture a detector could see. Silence about the rest would pass for safety."""

from capture.errors import UserError
from capture.flows.engine import Summary


def unseen(summary: Summary, *, may_be_empty: bool = False) -> list[str]:
    """Every warning of the flow engine, with what it skipped. Reading nothing is an error."""
    unread = {reason: n for reason, n in summary.skipped.items() if reason != "routed_copy"}
    skipped = sum(unread.values())
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in unread.items())
    if skipped == summary.packets and (skipped or not may_be_empty):
        cause = f"all {skipped:,} were skipped ({reasons})" if skipped else "there are none"
        raise UserError("; ".join([f"no packet could be read: {cause}", *summary.warnings]))
    lost = f"{skipped:,} of {summary.packets:,} packets could not be read ({reasons})"
    return summary.warnings + [lost] * bool(skipped)
