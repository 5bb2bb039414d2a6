"""Checks of a dataset's runs: their files, their totals, their attacks and their separation."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import pyarrow.compute as pc

from capture.dataset.findings import Finding
from capture.dataset.index import RUNS, SPLITS, Index, split_file
from capture.dataset.tables import batches
from capture.errors import UserError
from capture.provenance.pcapng import read_blocks
from capture.runs import FLOWS, Manifest, labelled_captures


def check_runs(folder: Path, index: Index) -> Iterator[Finding]:
    """Every check that reads the runs' own files."""
    manifests, faults = (
        {},
        [f"{name} is missing or altered" for name in index.altered_files(folder)],
    )
    for run in index.runs:
        try:
            manifest = manifests[run.id] = run.manifest(folder)
            altered = manifest.altered_files(run.folder(folder))
        except UserError as error:
            faults.append(str(error))
        else:
            faults += [f"{RUNS}/{run.id}/{name} is missing or altered" for name in altered]
    summary = f"{len(faults)} files differ from their recorded hash"
    yield Finding(check="hashes", summary=summary, faults=faults)
    yield Finding(
        check="drops",
        summary=f"the sensor dropped {sum(m.dropped for m in manifests.values())} packets",
        faults=[f"{run} dropped {m.dropped} packets" for run, m in manifests.items() if m.dropped],
    )
    rows = _rows_by_split_and_run(folder)
    yield _totals(folder, index, manifests, rows)
    yield _separation(manifests, rows)
    yield _effects(manifests)


def _rows_by_split_and_run(folder: Path) -> Counter[tuple[str, str]]:
    rows: Counter[tuple[str, str]] = Counter()
    for split in SPLITS:
        for batch in batches(split_file(folder, split), ["run_id", "weight"]):
            weights = batch.to_pandas().groupby("run_id")["weight"].sum()
            rows.update({(split, run_id): round(weight) for run_id, weight in weights.items()})
    return rows


def _totals(
    folder: Path, index: Index, manifests: dict[str, Manifest], rows: Counter[tuple[str, str]]
) -> Finding:
    faults, total = [], 0
    for run in index.runs:
        place = folder / RUNS / run.id
        blocks = (
            block for capture in labelled_captures(place)[0] for block in read_blocks(capture)
        )
        captured = sum(block.frame is not None for block in blocks)
        in_rows = slices = 0
        for batch in batches(place / FLOWS, ["fwd_packets", "bwd_packets"]):
            in_rows += sum(pc.sum(column).as_py() for column in batch.columns)
            slices += len(batch)
        total += captured
        if in_rows + manifests[run.id].copies != captured:
            faults.append(f"{run.id} has {captured} frames, and its flows hold {in_rows}")
        # Weights are rounded a batch at a time, and one attack's second can span two batches.
        if abs(rows[run.split, run.id] - slices) > slices // 10_000:
            faults.append(
                f"{run.id} has {slices} rows, and {run.split} stands for {rows[run.split, run.id]}"
            )
    summary = f"{total:,} captured frames, counted again and compared with the rows"
    return Finding(check="totals", summary=summary, faults=faults, figures={"frames": total})


def _separation(manifests: dict[str, Manifest], rows: Counter[tuple[str, str]]) -> Finding:
    homes = defaultdict(set)
    for split, run_id in rows:
        homes[f"run {run_id}"].add(split)
        if run_id in manifests:
            homes[f"seed {manifests[run_id].seed}"].add(split)
    faults = [f"{what} is in {' and '.join(sorted(s))}" for what, s in homes.items() if len(s) > 1]
    return Finding(
        check="separation", summary=f"{len(faults)} runs or seeds are in two splits", faults=faults
    )


def _effects(manifests: dict[str, Manifest]) -> Finding:
    """One attempt may fail, as a guessed password can. A kind that never works is a fault."""
    tried: Counter[str] = Counter()
    worked: Counter[str] = Counter()
    for manifest in manifests.values():
        futile = {each.get("id") for each in manifest.plan.get("attacks", ()) if each.get("futile")}
        for attack in manifest.attacks:
            if attack.id not in futile:
                tried[attack.kind] += 1
                worked[attack.kind] += attack.succeeded
    failures = ", ".join(f"{count} {kind}" for kind, count in (tried - worked).items())
    return Finding(
        check="effects",
        summary=f"{worked.total()} of {tried.total()} attacks had their effect"
        + (f"; these did not: {failures}" if failures else ""),
        faults=[f"no {kind} attack had any effect" for kind in tried if not worked[kind]],
        figures={kind: worked[kind] / count for kind, count in tried.items()},
    )
