"""The one exception that users are meant to see, and text that is safe to show them."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with what a terminal would obey spelt out, in a way that keeps JSON valid."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class UserError(Exception):
    """A fault that the user can put right. Its message names the cause and, if known, the fix."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of the traceback."""
        return [printable(f"error: {self}")]
