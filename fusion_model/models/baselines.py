"""The classical baselines, stored with skops so that loading one runs no code from its folder."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final

import numpy as np
import skops.io
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from skops.io.exceptions import UntrustedTypesFoundException

from capture.errors import UserError
from fusion_model.models.card import ESTIMATOR
from fusion_model.models.runtime import Batch
from fusion_model.models.settings import Settings

_TRUSTED: Final = [
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "sklearn.tree._tree.Tree",
]
_ESTIMATORS: Final[dict[str, Callable[[int], Any]]] = {
    "svm": lambda seed: SVC(C=10, gamma=0.01, random_state=seed),
    "random-forest": lambda seed: RandomForestClassifier(
        200, max_depth=20, random_state=seed, n_jobs=-1
    ),
    "knn": lambda _: KNeighborsClassifier(5, algorithm="brute"),
    # Without the penalty, rare classes make the boosting diverge. 0 jobs obeys OMP_NUM_THREADS.
    "lightgbm": lambda seed: LGBMClassifier(
        reg_lambda=1.0, random_state=seed, n_jobs=0, verbose=-1
    ),
}


def fit_baseline(
    features: NDArray[np.float32], targets: NDArray[np.int64], settings: Settings, folder: Path
) -> None:
    """Fit the estimator that `settings` names, and store it in `folder`."""
    estimator = _ESTIMATORS[settings.arch](settings.seed).fit(features, targets)
    skops.io.dump(estimator, folder / ESTIMATOR, compression=zipfile.ZIP_DEFLATED, compresslevel=1)


class Baseline:
    """A stored estimator, called as a network is."""

    def __init__(self, folder: Path) -> None:
        try:
            self._estimator = skops.io.load(folder / ESTIMATOR, trusted=_TRUSTED)
        except UntrustedTypesFoundException as error:
            raise UserError(f"{folder} holds more than a baseline: {error}") from None

    def __call__(self, batch: Batch) -> NDArray[np.float32]:
        if not isinstance(self._estimator, SVC):
            return np.asarray(self._estimator.predict_proba(batch["record"]), np.float32)
        margins = self._estimator.decision_function(batch["record"])
        if margins.ndim == 1:
            margins = np.stack([-margins, margins], axis=1)
        # An SVM has no probabilities. This keeps the order of its votes and lets the winner lead.
        return np.asarray(softmax(3 * margins, axis=1), np.float32)
