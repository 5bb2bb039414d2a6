"""A dataset's card: what is in it, and what its audit found."""

from collections import Counter
from pathlib import Path

import plotly.graph_objects as go

from capture.dataset.findings import Audit
from capture.dataset.index import CARD, SPLITS, Index
from capture.dataset.tables import ROWS_PER_ATTACK_SECOND
from capture.labels import LABELS
from capture.output import own_folder, whole_file
from capture.stored import sha256
from fusion_model.evaluation.page import Listing, html_page

_PASSED = "Audit: passed"
_NOTES = (
    "Every row is one second of one flow in an emulated grid. Labels come from the provenance of "
    "its packets. No row comes from a real network, and none holds personal data.",
    f"The tables keep at most {ROWS_PER_ATTACK_SECOND} rows of an attack each second, and `weight` "
    "says how many each stands for. The runs' own flows.parquet files have them all.",
)


def correct_card(folder: Path, index: Index, audit: Audit) -> None:
    """Bring a finished dataset's card up to date with an audit, unless both say that it passed."""
    if not index.is_intact(folder, CARD):
        return
    if not audit.passed or f">{_PASSED}<" not in (folder / CARD).read_text("utf-8"):
        with own_folder(folder):
            write_card(folder, index, audit)
            index.files[CARD] = sha256(folder / CARD)
            index.save(folder)


def write_card(folder: Path, index: Index, audit: Audit) -> None:
    """Write one self-contained page."""
    labels = [label for label in LABELS if any(label in rows for rows in index.rows.values())]
    members = {split: [run for run in index.runs if run.split == split] for split in SPLITS}
    scenarios = Counter((run.scenario, run.split) for run in index.runs)
    listings = [
        Listing(
            "Splits",
            ["split", "runs", "hours", "grids", *labels],
            [
                [
                    split,
                    str(len(runs)),
                    f"{sum(run.duration_s for run in runs) / 3600:.2f}",
                    ", ".join(sorted({run.grid for run in runs})),
                    *(f"{index.rows.get(split, {}).get(label, 0):,}" for label in labels),
                ]
                for split, runs in members.items()
            ],
        ),
        Listing(
            _PASSED if audit.passed else "Audit: FAILED",
            ["check", "result", "finding"],
            [
                [f.check, "FAULT" if f.faults else "ok", "; ".join([f.summary, *f.faults[:10]])]
                for f in audit.findings
            ],
        ),
        Listing(
            "Runs by scenario",
            ["scenario", *SPLITS],
            [
                [name, *(str(scenarios[name, split]) for split in SPLITS)]
                for name in sorted({run.scenario for run in index.runs})
            ],
        ),
    ]
    if index.retries:
        retried = [[run, "; ".join(reasons)] for run, reasons in index.retries.items()]
        listings.append(Listing("Runs that were made again", ["run", "what went wrong"], retried))
    counts = [
        go.Bar(name=s, x=labels, y=[index.rows.get(s, {}).get(label, 0) for label in labels])
        for s in SPLITS
    ]
    figures = [go.Figure(counts, {"title": "Rows by label", "yaxis_type": "log"})]
    titles = {
        "near-duplicates": "Share of held-out rows with a near-duplicate in training",
        "single features": "Score of the best single feature",
        "identity": "Score of the best address, port, TTL or time",
    }
    for finding in (finding for finding in audit.findings if finding.check in titles):
        bars = go.Bar(x=list(finding.figures.values()), y=list(finding.figures), orientation="h")
        figures.append(go.Figure(bars, {"title": titles[finding.check], "xaxis_range": [0, 1]}))
    notes = [note for note in (index.description, *_NOTES) if note]
    with whole_file(folder / CARD, overwrite=True) as scratch:
        scratch.write_text(
            html_page(f"Dataset: {index.campaign}", listings, notes, figures), "utf-8"
        )
