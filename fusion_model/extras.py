"""The check for the optional libraries that training and the classical baselines need."""

from importlib.util import find_spec

from capture.errors import UserError


def require_train_extra(purpose: str) -> None:
    """Refuse, naming the install line, if a library of the `train` extra is absent."""
    libraries = ("imblearn", "keras", "lightgbm", "sklearn", "skops", "tensorflow")
    if not all(find_spec(library) for library in libraries):
        raise UserError(f"{purpose} needs the train extra: pip install 'gridrange[train]'")
