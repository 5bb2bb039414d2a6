"""What can be chosen about a training run, and each architecture's defaults."""

from difflib import get_close_matches
from typing import Any, Final, Literal

from pydantic import BaseModel, Field, ValidationError

from capture.errors import UserError

Context = Literal["none", "flows", "series"]
"""What a model reads beside the row: nothing, the flows before it, or its device's last seconds."""


class Settings(BaseModel, frozen=True, extra="forbid"):
    """A training recipe. The defaults here are those of the CNN-LSTM paper."""

    arch: str
    seed: int = Field(0, ge=0, lt=2**32)
    context: Context = "none"
    max_rows: int | None = Field(None, ge=100)
    balance: Literal["smote", "undersample", "none"] = "smote"
    balance_ratio: float = Field(1.0, gt=0, le=1)
    selection: Literal["mutual-information", "recursive", "none"] = "mutual-information"
    features: int = Field(40, ge=4)
    epochs: int = Field(100, ge=1)
    batch_size: int = Field(64, ge=16)
    learning_rate: float = Field(1e-3, gt=0, le=1)
    patience: int = Field(5, ge=1)
    units: int = Field(128, ge=2, le=1024)
    conv_blocks: int = Field(2, ge=1, le=2)
    batch_norm: bool = True
    dropout: float = Field(0.3, ge=0, lt=1)
    outlier_share: float = Field(0.0, ge=0, le=1)
    swap_share: float = Field(0.0, ge=0, le=1)
    int8: bool = False
    false_positives: float | None = Field(None, gt=0, lt=1)


_FUSED: Final[dict[str, Any]] = {
    "selection": "none",
    "balance_ratio": 0.1,
    "epochs": 12,
    "patience": 12,
    "batch_size": 512,
    "learning_rate": 3e-3,
    "swap_share": 0.5,
}
NETWORKS: Final[dict[str, dict[str, Any]]] = {
    "mcdfn": _FUSED | {"context": "series", "units": 64, "dropout": 0.2, "outlier_share": 0.3},
    "edge": _FUSED | {"units": 64, "dropout": 0.0, "int8": True},
    "cnn-lstm": {"context": "flows"},
    "cnn": {},
    "lstm": {"context": "flows"},
}
BASELINES: Final[dict[str, dict[str, Any]]] = {
    # Fitting an SVM takes time that grows with the square of the rows.
    "svm": {"max_rows": 10_000},
    "random-forest": {},
    "knn": {},
    "lightgbm": {"selection": "none", "balance": "none"},
}
ARCHITECTURES: Final = NETWORKS | BASELINES


def settings_for(arch: str, **choices: Any) -> Settings:
    """The defaults of `arch`, changed by those `choices` that are not None."""
    if arch not in ARCHITECTURES:
        near = get_close_matches(arch, ARCHITECTURES, n=1)
        hint = f"did you mean {near[0]}? " if near else ""
        raise UserError(f"no architecture {arch!r}; {hint}choose from {', '.join(ARCHITECTURES)}")
    return changed(Settings(arch=arch, **ARCHITECTURES[arch]), choices)


def changed(settings: Settings, choices: dict[str, Any]) -> Settings:
    """`settings` with those `choices` that are not None."""
    if "context" in choices:
        raise UserError("setting context: the architecture decides it")
    given = {name: value for name, value in choices.items() if value is not None}
    try:
        return Settings(**settings.model_dump() | given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UserError(f"setting {fault['loc'][0]}: {fault['msg'].lower()}") from None
