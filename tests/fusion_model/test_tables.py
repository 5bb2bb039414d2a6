"""Tables of flows and records, under the names and in the formats that people have them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gridrange
from capture.errors import UserError
from fusion_model.sources.parts import open_data

CASES = Path(__file__).with_name("cases")


def read(path):
    (part,) = open_data(path)
    table = part.load()
    frame = pd.DataFrame(table.numbers.values.T, columns=table.numbers.names)
    return frame.sort_index(axis=1).assign(label=table.text("label"))


def saved(frame, tmp_path, name="table.csv"):
    (frame.to_parquet if name.endswith(".parquet") else frame.to_csv)(tmp_path / name)
    return tmp_path / name


@pytest.fixture
def ids2018():
    return pd.read_csv(CASES / "ids2018-labels.csv")


def snake(name):
    return re.sub(r"\W+", "_", name.strip().lower())


def test_the_java_tools_short_names_are_in_microseconds_and_keep_their_sizes(tmp_path):
    frame = pd.read_csv(CASES / "cicflowmeter-short-names.csv")
    for path in (
        CASES / "cicflowmeter-short-names.csv",
        saved(frame.rename(columns=snake), tmp_path),
    ):
        (row,) = read(path).itertuples()
        assert (row.duration_us, row.fwd_bytes, row.bwd_bytes) == (2_000_000, 300, 200)


def test_the_labels_of_ids2018():
    labels = read(CASES / "ids2018-labels.csv")["label"].tolist()
    assert labels == ["benign", "r2l", "r2l", "dos", "dos", "dos"]


def test_a_label_column_called_subclass():
    assert read(CASES / "nsl-kdd-subclass.csv")["label"].tolist() == ["benign", "dos"]


RENAMED = {
    "as it is": str,
    "snake case": snake,
    "R": lambda name: re.sub(r"\W", ".", name.strip()),
    "camel case": lambda name: re.sub(r"\W", "", name.title()),
    "words in another order": lambda name: re.sub(
        r"Total Length of (\w+) Packets", r"\1 Packets Length Total", name
    ),
    "short": lambda name: name.replace("Packet", "Pkt").replace("Length", "Len"),
    "label as class": lambda name: name.replace("Label", "Attack Type"),
}


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
@pytest.mark.parametrize("rename", RENAMED.values(), ids=RENAMED)
def test_cicids2017_through_pandas_reads_the_same(rename, name, public_data, tmp_path):
    original = public_data / "cicids2017/original/quirks-excerpt.csv"
    frame = pd.read_csv(original).rename(
        columns=lambda each: rename(each.removesuffix(".1")) + ".1" * each.endswith(".1")
    )
    pd.testing.assert_frame_equal(read(saved(frame, tmp_path, name)), read(original))


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_csv(path := path / "a.csv") or path,
        lambda frame, path: frame.to_csv(path := path / "a.csv", header=False) or path,
        lambda frame, path: (
            frame.rename(columns=str).to_parquet(path := path / "a.parquet") or path
        ),
    ],
)
def test_headerless_records_through_pandas_read_the_same(save, kdd_test, tmp_path):
    frame = pd.read_csv(kdd_test, header=None)
    pd.testing.assert_frame_equal(read(save(frame, tmp_path)), read(kdd_test))


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
def test_our_slices_through_pandas_read_the_same(name, fresh_runs, tmp_path):
    frame = pd.read_parquet(fresh_runs["mitm"] / "flows.parquet").rename(columns={"label": "Class"})
    frame["slice_start"] = frame["slice_start"].dt.as_unit("ms")
    pd.testing.assert_frame_equal(
        read(saved(frame, tmp_path, name)), read(fresh_runs["mitm"]), atol=1e-3
    )


@pytest.mark.parametrize("kind", [int, float, bool])
def test_labels_of_0_and_1_are_benign_and_anomaly(kind, ids2018, tmp_path):
    flags = ids2018.assign(Label=(ids2018["Label"] != "Benign").astype(kind))
    assert read(saved(flags, tmp_path))["label"].tolist() == ["benign"] + ["anomaly"] * 5


def test_of_several_label_columns_the_most_detailed_is_read(ids2018, tmp_path):
    names = ids2018["Label"]
    frame = ids2018.assign(
        Label=(names != "Benign") * 1, Attack=names, label_code=range(6), predicted="dos"
    )
    assert read(saved(frame, tmp_path))["label"].tolist()[:4] == ["benign", "r2l", "r2l", "dos"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda t: t.rename(columns={"Flow Duration": "Flow Duration (ms)"}),
            r"'Flow Duration \(ms\)' looks like a feature",
        ),
        (lambda t: t.rename(columns={"Flow Duration": "Dauer"}), "'Dauer' looks like a feature"),
        (lambda t: t.assign(**{"Fwd IAT Median": 1}), "'Fwd IAT Median' looks like a feature"),
        (lambda t: t.rename(columns={"Label": "Etikett"}), "'Etikett' looks like labels"),
        (lambda t: t.assign(Label=range(6)), "'Label' holds numbers other than 0 and 1"),
        (lambda t: t.assign(target=[1, 1, 1, 1, 1, 0]), "line 2: the column 'target' disagrees"),
        (
            lambda t: t.assign(**{"Fwd Pkts/s": [1.5] * 5 + [1.5e-6]}),
            "line 7: some rows count time in seconds",
        ),
    ],
)
def test_a_column_that_cannot_be_placed_is_named(change, message, ids2018, tmp_path):
    with pytest.raises(UserError, match=message):
        open_data(saved(change(ids2018), tmp_path))


def test_the_python_tools_early_releases_count_microseconds(fresh_runs, tmp_path):
    frame = gridrange.flows(fresh_runs["benign"] / "capture.pcapng", columns="cicflowmeter")
    today = read(saved(frame, tmp_path))
    times = frame.filter(regex="duration|iat|active|idle")
    early = frame.assign(**times * 1e6).rename(columns={"cwr_flag_count": "cwe_flag_count"})
    pd.testing.assert_frame_equal(read(saved(early, tmp_path)), today)
    assert np.all(today["duration_us"] > 40e6)
    assert "fwd_bytes" not in today


def test_a_cut_parquet_file_is_named(ids2018, tmp_path):
    path = saved(ids2018, tmp_path, "table.parquet")
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(UserError, match=r"table.parquet is damaged"):
        open_data(path)
