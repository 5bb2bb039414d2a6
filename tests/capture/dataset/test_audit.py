"""Each check finds the fault that is planted for it in a copy of a real dataset."""

import json
import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import gridrange
from capture.dataset.index import Index
from capture.dataset.integrity import check_runs
from capture.dataset.repeats import check_rows
from capture.dataset.shortcuts import check_shortcuts
from capture.provenance.pcapng import ETHERNET, Writer, read_blocks
from capture.runs import Manifest

pytestmark = pytest.mark.xdist_group("dataset")
RUN = "runs/mitm-neighbourhood-100"


@pytest.fixture
def copy(smoke_dataset, tmp_path):
    """Hard links, so a file must be replaced and never written in place."""
    return shutil.copytree(smoke_dataset, tmp_path / "copy", copy_function=os.link)


def rewrite(path, change):
    table = change(pq.read_table(path))
    path.unlink()
    pq.write_table(table, path)


def with_column(table, name, values):
    field = table.schema.field(name)
    return table.set_column(
        table.schema.get_field_index(name), field, pa.array(values).cast(field.type)
    )


def faults(folder, check):
    index = Index.read(folder)
    groups = {
        "values conflicting labels near-duplicates shared rows": lambda: check_rows(folder),
        "single features identity": lambda: check_shortcuts(folder, index),
    }
    run = next(
        (run for names, run in groups.items() if check in names), lambda: check_runs(folder, index)
    )
    return " ".join(next(finding for finding in run() if finding.check == check).faults)


def is_mitm(table):
    return pc.equal(table["label"], "mitm").to_numpy()


def test_a_sound_dataset_passes(smoke_dataset, cli):
    result = json.loads(cli("audit", smoke_dataset, "--json").stdout)
    assert result["passed"]
    assert len(result["findings"]) == 11


def test_an_altered_file_fails_the_command(copy, cli):
    rewrite(copy / RUN / "labels.parquet", lambda table: table.slice(1))
    done = cli("audit", copy, check=False)
    assert done.returncode == 1
    assert f"{RUN}/labels.parquet is missing or altered" in done.stdout


def test_the_card_follows_the_audit(copy):
    manifest = copy / RUN / "manifest.json"
    manifest.rename(copy / "kept")
    manifest.write_text("{")
    assert f"{RUN}/manifest.json is damaged" in repr(gridrange.audit(copy))
    card = (copy / "card.html").read_text()
    assert ">Audit: FAILED<" in card
    assert "Audit: passed" not in card
    assert '"showSendToCloud": false' in card
    (copy / "kept").replace(manifest)
    assert gridrange.audit(copy).passed
    assert ">Audit: passed<" in (copy / "card.html").read_text()


def test_a_run_that_took_anothers_place(copy):
    shutil.rmtree(copy / RUN)
    shutil.copytree(copy / "runs/mitm-substation-300", copy / RUN, copy_function=os.link)
    assert "holds mitm with seed 300, which is not the run" in faults(copy, "hashes")


def test_an_unknown_format_version_is_refused(copy):
    index = Index.read(copy)
    index.model_copy(update={"format_version": 99}).write(copy)
    with pytest.raises(gridrange.UserError, match="format version 99"):
        gridrange.audit(copy)


def test_flows_that_lost_packets(copy):
    rewrite(copy / RUN / "flows.parquet", lambda table: table.slice(1))
    assert "frames, and its flows hold" in faults(copy, "totals")


def test_a_split_that_lost_rows(copy):
    rewrite(copy / "test.parquet", lambda table: table.slice(20))
    assert "test stands for" in faults(copy, "totals")


def test_capture_drops(copy):
    Manifest.read(copy / RUN).model_copy(update={"dropped": 3}).write(copy / RUN)
    assert "dropped 3 packets" in faults(copy, "drops")


def test_an_attack_without_effect(copy):
    for run in copy.glob("runs/replay-*"):
        manifest = Manifest.read(run)
        manifest.attacks[0].succeeded = False
        manifest.write(run)
    assert "no replay-command attack had any effect" in faults(copy, "effects")


def test_a_seed_in_two_splits(copy):
    Manifest.read(copy / RUN).model_copy(update={"seed": 300}).write(copy / RUN)
    index = Index.read(copy)
    index.runs[0].seed = 300
    index.save(copy)
    assert "seed 300 is in test and train" in faults(copy, "separation")


def test_a_run_and_its_attack_rows_in_two_splits(copy):
    leaked = pq.read_table(copy / "train.parquet").filter(pc.field("label") == "mitm").slice(0, 5)
    rewrite(copy / "test.parquet", lambda table: pa.concat_tables([table, leaked]))
    assert "run mitm-neighbourhood-100 is in test and train" in faults(copy, "separation")
    assert "5 attack rows" in faults(copy, "shared rows")


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_a_number(copy, value):
    rewrite(
        copy / "train.parquet",
        lambda t: with_column(t, "gap_mean_us", np.where(is_mitm(t), value, 1)),
    )
    assert "gap_mean_us" in faults(copy, "values")


def test_identical_rows_with_different_labels(copy):
    def add_twins(table):
        twins = table.filter(is_mitm(table))
        return pa.concat_tables([table, with_column(twins, "label", ["benign"] * len(twins))])

    rewrite(copy / "train.parquet", add_twins)
    assert "of mitm rows have the same features" in faults(copy, "conflicting labels")


def test_held_out_rows_that_are_near_copies(copy):
    train = pq.read_table(copy / "train.parquet")
    blurred = with_column(train, "gap_mean_us", train["gap_mean_us"].to_numpy() * 1.0001)
    for split in ("validation", "test"):
        rewrite(copy / f"{split}.parquet", lambda _: blurred)
    assert "of mitm rows outside the training split" in faults(copy, "near-duplicates")


@pytest.mark.parametrize(
    ("column", "value", "check", "expected"),
    [
        ("urgent", 7, "single features", "urgent alone finds mitm"),
        ("src_ip", "10.0.0.66", "identity", "src_ip alone finds mitm"),
        ("src_port", 65_000, "identity", "port alone finds mitm"),
        ("sensor_age_s", 3000, "identity", "time into the run alone finds mitm"),
    ],
)
def test_a_column_that_gives_a_label_away(copy, column, value, check, expected):
    for split in ("train", "validation"):
        rewrite(
            copy / f"{split}.parquet",
            lambda table: with_column(
                table, column, pc.if_else(is_mitm(table), value, table[column])
            ),
        )
    assert expected in faults(copy, check)


def test_a_ttl_that_gives_a_label_away(copy):
    for run in copy.glob("runs/replay-*"):
        blocks = [block for block in read_blocks(run / "capture.pcapng") if block.frame]
        marked = pq.read_table(run / "labels.parquet")["label"].to_pylist()
        (run / "capture.pcapng").unlink()
        with (run / "capture.pcapng").open("wb") as file:
            writer = Writer(file, [ETHERNET])
            for (time_ns, frame, *_), label in zip(blocks, marked, strict=True):
                ttl = b"\x07" if label == "replay" else frame[22:23]
                writer.packet(time_ns, frame[:22] + ttl + frame[23:], len(frame))
    assert "TTL alone finds replay" in faults(copy, "identity")
