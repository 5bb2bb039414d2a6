import gzip
import http.server
import lzma
import threading
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest

import gridrange
from capture.errors import UserError
from capture.features import names
from fusion_model.inputs.table import with_columns
from fusion_model.sources.parts import open_data

CONTENT = (
    "hot,num_failed_logins,logged_in,num_compromised,root_shell,su_attempted,num_root,"
    "num_file_creations,num_shells,num_access_files,num_outbound_cmds,is_host_login,is_guest_login"
)
HEADER = ",".join([*names("kdd")[:9], CONTENT, *names("kdd")[9:], "label", "difficulty"])


def rows_of(path):
    (part,) = open_data(path)
    table = part.load()
    return with_columns(
        table.rows, **dict(zip(table.numbers.names, table.numbers.values, strict=True))
    )


def semicolons(text):
    return text.replace(",", ";").replace(".", ",")


SAVED_AGAIN = {
    "header": lambda text: f"{HEADER}\n{text}",
    "spaced upper-case header": lambda text: f"{HEADER.upper().replace(',', ', ')}\n{text}",
    "title and empty rows": lambda text: f"My data{',' * 42}\n\n{HEADER}\n{text}{',' * 42}\n \n",
    "joined files": lambda text: f"{HEADER}\n" + text.replace("\n", f"\n{HEADER}\n", 1),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "decimal commas": semicolons,
    "tabs": lambda text: text.replace(",", "\t"),
    "quotes": lambda text: "".join(f'"{line}"\n'.replace(",", '","') for line in text.split()),
    "upper case": str.upper,
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "numbered columns": lambda text: ",".join(map(str, range(43))) + "\n" + text,
}


@pytest.mark.parametrize("change", SAVED_AGAIN.values(), ids=SAVED_AGAIN)
def test_a_file_saved_again_reads_the_same(change, kdd_test, tmp_path):
    path = tmp_path / "again.csv"
    path.write_bytes(change(kdd_test.read_text()).encode())
    assert rows_of(path) == rows_of(kdd_test)


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("xz", lzma)])
def test_a_compressed_file_reads_the_same_and_a_cut_one_is_refused(
    suffix, library, kdd_test, tmp_path
):
    path = tmp_path / f"records.txt.{suffix}"
    path.write_bytes(library.compress(kdd_test.read_bytes()))
    assert rows_of(path) == rows_of(kdd_test)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match="cannot read"):
        open_data(path)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        (41, "nomral", "line 5: unknown label 'nomral'"),
        (41, "", "line 5: no label"),
        (4, "1,5", "line 5: 44 fields where 43 are due"),
        (4, '"1,500"', "line 5: src_bytes is '1,500', not a plain number"),
        (3, "XY", "line 5: unknown flag 'XY'"),
    ],
)
def test_a_bad_cell_is_refused_with_its_line(column, cell, message, kdd_test, tmp_path):
    lines = [line.split(",") for line in kdd_test.read_text().split()]
    lines[3][column] = cell
    path = tmp_path / "bad.txt"
    path.write_text("\n" + "\n".join(map(",".join, lines)))
    with pytest.raises(UserError, match=message):
        open_data(path)


def test_labels_in_another_alphabet_are_not_taken_for_no_labels(kdd_test, tmp_path):
    lines = [[*line.split(",")[:41], "正常"] for line in kdd_test.read_text().split()]
    (tmp_path / "bad.txt").write_text("\n".join(map(",".join, lines)), "utf-8")
    with pytest.raises(UserError, match="line 1: unknown label '正常'"):
        open_data(tmp_path / "bad.txt")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no table"),
        (b"a,b\n1,2\n", "holds no table"),
        (HEADER.encode(), "a header and no rows"),
        (HEADER.encode("utf-16"), "not UTF-8"),
        (b"1.5," * 78 + b"BENIGN", "no header row"),
    ],
)
def test_other_files_are_refused(content, message, tmp_path):
    (tmp_path / "file.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        open_data(tmp_path / "file.csv")


def test_nsl_kdd_has_its_published_classes_as_text_and_as_arff(public_data):
    text, arff = (rows_of(public_data / f"nsl-kdd/KDDTest+.{kind}") for kind in ("txt", "arff"))
    counts = {"benign": 9711, "dos": 7458, "probe": 2421, "r2l": 2887, "u2r": 67}
    assert Counter(text["label"].to_pylist()) == counts
    assert Counter(arff["label"].to_pylist()) == {"benign": 9711, "anomaly": 12833}
    assert text.select(names("kdd")) == arff.select(names("kdd"))
    assert text.slice(0, 1).select(["count", "dst_host_count"]).to_pylist() == [
        {"count": 229, "dst_host_count": 255}
    ]


def test_the_quirks_of_cicids2017_lose_no_row(public_data, tmp_path):
    path = public_data / "cicids2017/original/quirks-excerpt.csv"
    rows = rows_of(path)
    assert Counter(rows["label"].to_pylist()) == {"benign": 308, "r2l": 7}
    assert np.isinf(rows["packets_per_s"]).any()
    assert "dst_port" not in rows.column_names
    windows_dash = tmp_path / "cp1252.csv"
    windows_dash.write_bytes(path.read_bytes().replace("\ufffd".encode(), b"\x96"))
    assert rows_of(windows_dash).to_pandas().equals(rows.to_pandas())


def test_both_releases_of_cicids2017_fill_the_same_features(public_data):
    original = rows_of(public_data / "cicids2017/original/head-m1.csv.xz")
    corrected = rows_of(public_data / "cicids2017/improved/Infiltration_-_Portscan_5000.csv.xz")
    assert set(original.column_names) < set(corrected.column_names)
    assert set(corrected["label"].to_pylist()) == {"probe"}


@pytest.mark.parametrize("columns", ["cic", "cicflowmeter", "kdd"])
def test_each_flow_meters_csv_comes_back_in_our_units(columns, fresh_runs, tmp_path):
    capture = fresh_runs["benign"] / "capture.pcapng"
    gridrange.flows([capture], output=tmp_path / "flows.csv", columns=columns)
    read, ours = rows_of(tmp_path / "flows.csv").to_pandas(), gridrange.flows([capture])
    assert "label" not in read
    # Over 50 packets or more, the two kinds of standard deviation differ by 1%.
    shared = read.select_dtypes("number").columns
    assert len(shared) >= 25
    pd.testing.assert_frame_equal(read[shared], ours[shared], check_dtype=False, rtol=0.02)


def test_flows_that_are_not_slices_are_refused(fresh_runs, tmp_path):
    gridrange.flows([fresh_runs["benign"] / "capture.pcapng"], output=tmp_path / "whole.parquet")
    with pytest.raises(UserError, match="--slice 1"):
        open_data(tmp_path / "whole.parquet")[0].load()


@pytest.fixture
def serve():
    servers = []

    def start(folder):
        handler = partial(http.server.SimpleHTTPRequestHandler, directory=folder)
        servers.append(http.server.HTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,)).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_download_takes_a_mirror_or_a_copy_and_repeats_nothing(public_data, serve, tmp_path):
    original = public_data / "nsl-kdd"
    fetched = gridrange.download(tmp_path / "a", origin=serve(original))
    copied = gridrange.download(tmp_path / "b", origin=original)
    for path in fetched + copied:
        assert path.read_bytes() == (original / path.name).read_bytes()
    assert gridrange.download(tmp_path / "a", origin=tmp_path / "nowhere") == fetched


def test_download_keeps_nothing_that_is_missing_or_altered(serve, tmp_path):
    mirror = serve(tmp_path)
    with pytest.raises(UserError, match="404"):
        gridrange.download(tmp_path / "out", origin=mirror)
    (tmp_path / "KDDTrain+.txt").write_text("altered")
    with pytest.raises(UserError, match="hash differs"):
        gridrange.download(tmp_path / "out", origin=mirror)
    assert not list((tmp_path / "out").iterdir())
