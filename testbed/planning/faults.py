"""A fault in a user's script, in one line."""

import traceback

from pydantic import ValidationError


def fault_in(file_name: str, error: BaseException) -> str:
    """The script's last line on the way to an error, and what went wrong, to follow its name."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f", line {frame.lineno}" for frame in frames if frame.filename == file_name]
    what = error if type(error) is ValueError else f"{type(error).__name__}: {error}"
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        what = f"{'.'.join(map(str, fault['loc']))} is {fault['input']!r}. {fault['msg']}"
    return f"{lines[-1] if lines else ''}: {what}"
