"""Score any tool's alerts against a run."""

from pathlib import Path

from capture.errors import UserError
from capture.output import inside
from capture.paths import File
from capture.runs import ALERTS, Manifest
from fusion_model.alerts import read_eve
from fusion_model.evaluation.scoring import Score, score_run


def score(run: File, alerts: File | None = None, *, any_label: bool = False) -> Score:
    """Match the alerts in an EVE file, by default the run's own, to the attacks of `run`.

    `any_label` is for tools whose alerts have no `alert.metadata.label` of ours.
    """
    manifest, warnings = Manifest.read(Path(run)), list[str]()
    if not alerts:
        recorded = ALERTS in manifest.files
        alerts = manifest.intact(Path(run), ALERTS) if recorded else inside(Path(run), ALERTS)
    found = read_eve(Path(alerts), warnings.append)
    if found and not any_label and not any(alert.label for alert in found):
        raise UserError(
            f"no alert in {alerts} has alert.metadata.label, so none could match; "
            "add `metadata: label dos` and the like to the rules, or use --any-label"
        )
    result = score_run(found, manifest.model_dump(), any_label=any_label)
    if result.alerts_outside:
        warnings.append(f"{alerts} has alerts from before or after the run, which do not count")
    return result.model_copy(update={"warnings": warnings})
