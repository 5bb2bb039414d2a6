"""Score any tool's alerts against a run."""

from pathlib import Path

from capture.errors import UserError
from capture.paths import File
from capture.runs import ALERTS, Manifest
from fusion_model.alerts import read_eve
from fusion_model.evaluation.scoring import Score, score_run


def score(run: File, alerts: File | None = None, *, any_label: bool = False) -> Score:
    """Match the alerts in an EVE file, by default the run's own, to the attacks of `run`.

    `any_label` is for tools whose alerts have no `alert.metadata.label` of ours.
    """
    manifest = Manifest.read(Path(run)).model_dump()
    found = read_eve(Path(alerts or Path(run) / ALERTS))
    if found and not any_label and not any(alert.label for alert in found):
        raise UserError(
            f"no alert in {alerts} has alert.metadata.label, so none could match; "
            "add `metadata: label dos` and the like to the rules, or use --any-label"
        )
    return score_run(found, manifest, any_label=any_label)
