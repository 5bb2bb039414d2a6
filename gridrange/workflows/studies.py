"""Rerun the published studies."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from capture.errors import UserError
from capture.extras import require_extra
from capture.output import check_empty, inside, own_folder, whole_file
from capture.paths import File, Files, several
from fusion_model.evaluation.page import Listing, decimal, html_page
from fusion_model.models.settings import ARCHITECTURES, settings_for
from fusion_model.progress import Say, silently
from fusion_model.sources.parts import open_data

if TYPE_CHECKING:
    from fusion_model.evaluation.trials import Size

Results = dict[str, list[dict[str, str | float | None]]]


def studies(
    data: Files,
    out: File,
    *,
    only: Sequence[str] | str = (),
    archs: Sequence[str] | str = (),
    rows: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    folds: int = 5,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    progress: Say = silently,
) -> Results:
    """Run the studies, or `only` some, and return the lines of each one's table.

    They are also written to `results.json` and `report.html` in `out`. The same call resumes, and
    one that asks for other studies or `archs` at the same size adds to the folder. `settings`
    replace the defaults of every architecture.
    """
    require_extra("train", "running the studies")
    from fusion_model.evaluation.folds import make_folds
    from fusion_model.evaluation.studies import STUDIES
    from fusion_model.evaluation.trials import Size, Trials

    only, archs = several(only), several(archs)
    _check(only, STUDIES, folds)
    settings = dict(settings or {})
    if fixed := {"arch", "seed", "epochs", "batch_size"} & set(settings):
        raise UserError(f"{fixed.pop()} has an option of its own")
    for arch in (archs := archs or list(ARCHITECTURES)):
        settings_for(
            arch, seed=seed, epochs=epochs, batch_size=batch_size, **{"max_rows": rows} | settings
        )
    parts, out = open_data(data), Path(out)
    names = [part.name for part in parts]
    size = Size(
        rows=rows,
        epochs=epochs,
        batch_size=batch_size,
        folds=folds,
        seed=seed,
        data=names,
        settings=settings,
    )
    trials = Trials(out, make_folds(parts, folds, rows, seed), size, progress)
    with own_folder(out):
        results = _earlier_results(out, size)
        for name in only or STUDIES:
            if lines := list(STUDIES[name](trials, archs)):
                results[name] = lines
                _write(out, size, results)
            else:
                progress(f"skipping {name}: it needs other sources of data")
    return results


def study_listings(results: Results) -> list[Listing]:
    """The results as tables."""

    def cell(value: str | float | None) -> str:
        return value if isinstance(value, str) else decimal(value, 0 if type(value) is int else 4)

    return [
        Listing(
            name.replace("-", " ").capitalize(),
            [column.replace("_", " ") for column in lines[0]],
            [[cell(value) for value in line.values()] for line in lines],
        )
        for name, lines in results.items()
    ]


def _check(only: Sequence[str], known: Collection[str], folds: int) -> None:
    if unknown := [name for name in only if name not in known]:
        raise UserError(f"no study {unknown[0]!r}; choose from {', '.join(known)}")
    if not 2 <= folds <= 100:
        raise UserError("the number of folds must be from 2 to 100")


def _earlier_results(out: Path, size: "Size") -> Results:
    path = inside(out, "results.json")
    if not path.exists():
        check_empty(out)
        _write(out, size, {})
    try:
        stored = json.loads(path.read_bytes())
        if stored["size"] == size.model_dump():
            return dict(stored["results"])
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is damaged, or is not from `gridrange studies`") from None
    raise UserError(f"{out} holds studies of other data or another size; choose another folder")


def _write(out: Path, size: "Size", results: Results) -> None:
    with whole_file(out / "results.json", overwrite=True) as scratch:
        scratch.write_text(json.dumps({"size": size.model_dump(), "results": results}, indent=1))
    if results:
        notes = [
            f"{size.folds} folds; records a source: {size.rows or 'all'}; epochs: "
            f"{size.epochs or 'default'}; batch size: {size.batch_size or 'default'}.",
            *(f"Changed setting: {name} = {value}." for name, value in size.settings.items()),
            "Public records have no time order: windows of them hold shuffled rows.",
        ]
        page = html_page(f"Studies of {size.data[0]}", study_listings(results), notes, [])
        with whole_file(out / "report.html", overwrite=True) as scratch:
            scratch.write_text(page, encoding="utf-8")
