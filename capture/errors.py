"""The one exception that users are meant to see."""


class UserError(Exception):
    """A fault that the user can put right. Its message names the cause and, if known, the fix."""
