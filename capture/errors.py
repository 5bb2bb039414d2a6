"""The one exception that users are meant to see."""


class UserError(Exception):
    """A fault that the user can put right. Its message names the cause and, if known, the fix."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of the traceback."""
        return [f"error: {self}"]
