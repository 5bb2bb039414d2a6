"""Score any tool's alerts against a run, or against a list of attacks."""

from pathlib import Path

from capture.errors import UserError
from capture.output import inside
from capture.paths import File, Files, several
from capture.runs import ALERTS, MANIFEST, Manifest
from fusion_model.evaluation.alert_files import read_alerts
from fusion_model.evaluation.scoring import Score, score_run


def score(
    run: File,
    alerts: File | None = None,
    *,
    any_label: bool = False,
    captures: Files = (),
    zone: str = "",
) -> Score:
    """Match the alerts in a file, by default the run's own, to the attacks of `run`.

    `run` may also be an attacks.csv, a table of frame labels or a site's folder. `captures` then
    are those that the alerts came from, if not all. `any_label` is for a run, and tools that do not
    give our labels. `zone` is the time zone of Snort's timestamps.
    """
    truth, warnings = Path(run), list[str]()
    if not truth.exists():
        raise UserError(f"{truth} does not exist")
    if truth.is_dir() and ((truth / MANIFEST).exists() or not alerts):
        if several(captures):
            raise UserError("--capture is for an attacks.csv; a run is scored as a whole")
        result = _against_run(truth, alerts, any_label, zone, warnings)
    else:
        # A run is scored without loading the readers of captures and tables.
        from fusion_model.evaluation.site_files import score_files

        result = score_files(truth, alerts, several(captures), zone, warnings.append)
    return result.model_copy(update={"warnings": warnings})


def _against_run(
    run: Path, alerts: File | None, any_label: bool, zone: str, warnings: list[str]
) -> Score:
    manifest = Manifest.read(run)
    if not alerts:
        recorded = ALERTS in manifest.files
        alerts = manifest.intact(run, ALERTS) if recorded else inside(run, ALERTS)
    found = read_alerts(Path(alerts), manifest.start, zone, warnings.append)
    if found and not any_label and not any(alert.label for alert in found):
        raise UserError(
            f"no alert in {alerts} has a label of ours, as in alert.metadata.label, so none could "
            "match; add `metadata: label dos` and the like to the rules, or use --any-label"
        )
    result = score_run(found, manifest.model_dump(), any_label=any_label)
    if result.alerts_outside:
        warnings.append(f"{alerts} has alerts from before or after the run, which do not count")
    return result
