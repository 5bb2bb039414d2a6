"""`gridrange flows` and `gridrange.flows`."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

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
from tests.capture.flows.traffic import CASES, pcap, udp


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


def test_overwrite_never_replaces_an_input(tmp_path):
    capture = Path(shutil.copy(CASES / "tcp.pcap", tmp_path / "capture.csv"))
    os.link(capture, tmp_path / "twin.csv")
    for given, output in ((capture, "capture.csv"), (capture, "twin.csv"), (tmp_path, "twin.csv")):
        assert "one of the inputs" in run(given, "-o", tmp_path / output, "--overwrite")
    assert capture.read_bytes() == (CASES / "tcp.pcap").read_bytes()


def test_a_dash_is_standard_output(cli, tmp_path):
    done = cli("flows", CASES / "tcp.pcap", "-o", "-", "--columns", "cic", cwd=tmp_path)
    assert done.stdout.startswith((CASES / "cic.header").read_text())
    assert done.stdout.count("\n") == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_one_writer_at_a_time_and_nothing_left_over(how, tmp_path):
    output = tmp_path / "rows.csv"
    command = [sys.executable, "-m", "gridrange", "flows", "-", "-o", output]
    hearing = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # CI may run under nohup.
    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=hearing) as first:
        while not any(tmp_path.glob("*partial")):
            assert first.poll() is None
            time.sleep(0.05)
        assert "another command is writing" in run(CASES / "tcp.pcap", "-o", output)
        first.send_signal(how)
        assert first.wait() != 0
    assert bool(list(tmp_path.iterdir())) == (how == signal.SIGKILL)
    assert run(CASES / "tcp.pcap", "-o", output) == 0
    assert list(tmp_path.iterdir()) == [output]


def test_each_capture_gets_its_own_file(tmp_path):
    names = {"a.pcap": "tcp", "a.pcapng": "udp", "deep/a.pcap": "icmp", "trace.pcap7": "idle"}
    (tmp_path / "in/deep").mkdir(parents=True)
    for name, case in names.items():
        shutil.copy(CASES / f"{case}.pcap", tmp_path / "in" / name)
    written = gridrange.flows(tmp_path / "in", tmp_path / "out", each="parquet")
    expected = ["a.pcap.parquet", "a.pcapng.parquet", "deep/a.parquet", "trace.pcap7.parquet"]
    assert list(written) == [tmp_path / "out" / name for name in expected]
    for file, case in zip(written, names.values(), strict=True):
        assert pd.read_parquet(file).equals(gridrange.flows(CASES / f"{case}.pcap"))

    assert "already exists" in run(tmp_path / "in", "-o", tmp_path / "out", "--each")
    shutil.copy(CASES / "garbage.pcap", tmp_path / "in")
    said = run(tmp_path / "in", "-o", tmp_path / "csv", "--each", "--format", "csv")
    assert "4 of 5 captures were written" in said
    assert "garbage.pcap is not a pcap" in said
    assert len(list((tmp_path / "csv").rglob("*.csv"))) == 4


def test_a_shorter_timeout_ends_a_flow_sooner(tmp_path):
    (tmp_path / "slow.pcap").write_bytes(pcap([(time, udp(1, 2, (5, 6))) for time in (0, 1, 30)]))
    assert gridrange.flows(tmp_path / "slow.pcap")["fwd_packets"].tolist() == [3]
    assert run(tmp_path / "slow.pcap", "-o", tmp_path / "rows.csv", "--timeout", 10) == 0
    assert pd.read_csv(tmp_path / "rows.csv")["fwd_packets"].tolist() == [2, 1]
