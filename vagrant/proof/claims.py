"""Print the verdicts of a check."""


def all_hold(claims: dict[str, bool]) -> bool:
    """Print each claim with its verdict, and return whether all hold."""
    for claim, holds in claims.items():
        print("ok    " if holds else "FAILED", claim)
    return all(claims.values())
