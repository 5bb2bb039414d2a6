"""`gridrange flows` and `gridrange.flows`."""

import gzip
import json
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gridrange
from benchmarks.make_pcap import write_pcap
from capture.columns import COLUMN_SETS
from capture.flows.lines import csv_lines
from gridrange.cli import main
from gridrange.commands import flows as command
from tests.capture.flows.traffic import CASES


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    path = tmp_path_factory.mktemp("captures") / "mixed.pcap"
    return path, write_pcap(path, "mixed", 6000, seed=3)


def run(*arguments):
    with pytest.raises(SystemExit) as exit_:
        main(["flows", *map(str, arguments)])
    return exit_.value.code


@pytest.mark.parametrize("columns", COLUMN_SETS)
def test_parquet_csv_and_dataframe_agree(columns, mixed, tmp_path, capsys):
    capture, truth = mixed
    for name in ("rows.parquet", "rows.CSV"):
        assert run(capture, "-o", tmp_path / name, "--columns", columns, "--json") == 0
        counts = json.loads(capsys.readouterr().out)
        assert counts == {"packets": 6000, "flows": truth["conversations"], "skipped": {}}
    frame = gridrange.flows(capture, columns=columns)
    stored = pd.read_parquet(tmp_path / "rows.parquet").astype(frame.dtypes)
    pd.testing.assert_frame_equal(stored, frame)
    text = pd.read_csv(tmp_path / "rows.CSV").astype(frame.dtypes)
    pd.testing.assert_frame_equal(text, frame, check_exact=True)
    assert pq.read_schema(tmp_path / "rows.parquet").metadata[b"gridrange.format_version"] == b"1"


def test_csv_keeps_nulls_negatives_and_large_numbers():
    cells = {"a": [0, -1, 2**40], "b": [0.25, 2.0**30, 2.0**30 + 1], "c": ["x", None, "yz"]}
    assert bytes(csv_lines(pa.record_batch(cells))).decode().splitlines() == [
        "0,0.25,x",
        "-1,1073741824,",
        "1099511627776,1073741825,yz",
    ]


def test_a_stream_of_several_batches_holds_every_flow(tmp_path):
    truth = write_pcap(tmp_path / "many.pcap", "many-flows", 9000, seed=1)
    batches = list(gridrange.flows(tmp_path / "many.pcap", stream=True))
    ids = [id_ for batch in batches for id_ in batch["community_id"].to_pylist()]
    assert len(batches) > 1
    assert len(ids) == len(set(ids)) == truth["conversations"]


def test_standard_input(mixed, tmp_path):
    arguments = ["flows", "-", "-o", tmp_path / "rows.parquet", "--slice", "1"]
    piped = gzip.compress(mixed[0].read_bytes(), 1)
    subprocess.run([sys.executable, "-m", "gridrange", *arguments], input=piped, check=True)
    assert pd.read_parquet(tmp_path / "rows.parquet").equals(gridrange.flows(mixed[0], slice_s=1))


def test_an_empty_capture_gives_a_header(tmp_path):
    assert run(CASES / "empty.pcap", "-o", tmp_path / "rows.csv", "--columns", "cic") == 0
    assert (tmp_path / "rows.csv").read_text() == (CASES / "cic.header").read_text()


def test_warnings_and_progress_reach_the_user(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(command, "_QUIET_S", 0)
    assert run(CASES / "truncated.pcap", "-o", tmp_path / "rows.csv") == 0
    said = capsys.readouterr().err
    assert "cut short" in said
    assert "100%" in said
    with pytest.warns(UserWarning, match="cut short"):
        assert gridrange.flows(CASES / "truncated.pcap").attrs["summary"]["packets"] == 7


def test_a_failure_leaves_nothing_and_replaces_nothing(tmp_path):
    output = tmp_path / "rows.csv"
    assert "not a pcap" in run(CASES / "garbage.pcap", "-o", output)
    assert "must end in" in run(CASES / "tcp.pcap", "-o", tmp_path / "rows.xlsx")
    assert not list(tmp_path.iterdir())
    output.write_text("mine")
    assert "already exists" in run(CASES / "tcp.pcap", "-o", output)
    assert run(CASES / "garbage.pcap", "-o", output, "--overwrite")
    assert output.read_text() == "mine"
    assert run(CASES / "tcp.pcap", "-o", output, "--overwrite") == 0
    assert len(pd.read_csv(output)) == 1
