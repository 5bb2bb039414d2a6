"""Score a model."""

from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

from capture.output import check_ending, whole_file
from capture.paths import File, Files
from fusion_model.evaluation.evaluate import evaluate_model
from fusion_model.evaluation.page import html_page
from fusion_model.evaluation.result import Evaluation
from fusion_model.models.model import load_model
from fusion_model.sources.parts import open_data


def evaluate(
    model: File | None,
    data: Files,
    *,
    tier: str = "both",
    wiring: bool = True,
    predictions: File | None = None,
    report: File | None = None,
) -> Evaluation:
    """Score the model in a folder, or `bundled`, on `data`.

    `predictions` names a CSV file for one row per input row, in order, and `report` an HTML page.
    """
    if report is not None:
        check_ending(Path(report), "a web page", (".html", ".htm"))
    if predictions is not None:
        check_ending(Path(predictions), "CSV", (".csv",))
    loaded = load_model(model)
    with ExitStack() as stack:
        rows_file, page_file = (
            None if path is None else stack.enter_context(whole_file(Path(path)))
            for path in (predictions, report)
        )

        def append(rows: pa.Table) -> None:
            if rows_file is not None:
                frame = rows.to_pandas()
                frame.to_csv(rows_file, mode="a", header=not rows_file.exists(), index=False)

        warnings: list[str] = []
        parts = open_data(data, warnings.append)
        evaluation = evaluate_model(loaded, parts, tier=tier, wiring=wiring, on_predictions=append)
        evaluation.notes += warnings
        if page_file is not None:
            page_file.write_text(_page(evaluation), encoding="utf-8")
    return evaluation


def _page(evaluation: Evaluation) -> str:
    from fusion_model.evaluation.figures import evaluation_figures

    first, *others = evaluation.data
    title = f"{evaluation.arch} on {first}" + (f" and {len(others)} more" if others else "")
    listings, figures = evaluation.listings(), evaluation_figures(evaluation)
    return html_page(title, listings, evaluation.notes, figures)
