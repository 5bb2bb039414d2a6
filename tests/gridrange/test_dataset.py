import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import mlcroissant
import pandas as pd
import psutil
import pytest

import gridrange
from capture.dataset.index import Index
from capture.runs import Manifest
from gridrange.datasets import workers

shares_smoke = pytest.mark.xdist_group("dataset")
TINY = "runs:\n" + "".join(
    f"  - {{split: {split}, scenarios: benign, grids: {Path('examples/farm.py').absolute()},"
    f" duration: 20, first_seed: {seed}}}\n"
    for seed, split in enumerate(["train", "validation", "test"])
)


@pytest.fixture
def tiny(warp, tmp_path):
    (tmp_path / "tiny.yaml").write_text(TINY)
    return tmp_path / "tiny.yaml"


def made(folder):
    return {
        path.parent.name: path.stat().st_mtime_ns for path in folder.glob("runs/*/manifest.json")
    }


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.05)


@shares_smoke
def test_every_split_has_every_main_label_from_runs_of_its_own(smoke_dataset):
    index = Index.read(smoke_dataset)
    for split in ("train", "validation", "test"):
        rows = pd.read_parquet(smoke_dataset / f"{split}.parquet", columns=["label", "run_id"])
        assert rows["label"].value_counts().to_dict() == index.rows[split]
        assert set(index.rows[split]) == {"benign", "mitm", "dos", "replay"}
        assert set(rows["run_id"]) == {run.id for run in index.runs if run.split == split}
    assert "Audit: passed" in (smoke_dataset / "card.html").read_text()


@shares_smoke
def test_mlcroissant_validates_the_metadata(smoke_dataset):
    metadata = mlcroissant.Dataset(smoke_dataset / "croissant.json").metadata
    assert not metadata.issues.errors
    columns = pd.read_parquet(smoke_dataset / "train.parquet").columns
    assert [field.name for field in metadata.record_sets[0].fields] == list(columns)


@shares_smoke
def test_flows_csv_and_the_merged_table_come_without_emulating(
    smoke_dataset, public_data, tmp_path, monkeypatch
):
    copy = shutil.copytree(smoke_dataset, tmp_path / "copy", copy_function=os.link)
    before = pd.read_parquet(copy / "train.parquet")
    (copy / "runs/mitm-neighbourhood-100/flows.parquet").unlink()
    monkeypatch.delattr(workers, "produce")
    kdd = [public_data / "nsl-kdd" / name for name in ("KDDTrain+_20Percent.txt", "KDDTest+.txt")]
    result = gridrange.dataset("smoke", copy, extract_again=True, csv=True, nsl_kdd=kdd)
    assert result.audit.passed
    pd.testing.assert_frame_equal(result.rows("train"), before)
    assert (
        pd.read_csv(copy / "train.csv", low_memory=False)["label"].tolist()
        == before["label"].tolist()
    )
    merged = pd.read_parquet(copy / "merged.parquet")
    counts = merged.groupby(["source", "split"]).size()
    assert counts["nsl-kdd"].to_dict() == {"train": 25_192, "test": 22_544}
    assert counts["testbed", "train"] == before["protocol_type"].isin(["tcp", "udp", "icmp"]).sum()
    assert not merged.drop(columns="run_id").isna().any(axis=None)
    assert merged.shape[1] == 28 + 4


def test_damage_is_named_and_remade_and_the_users_files_stay(tiny, tmp_path):
    folder = tmp_path / "out"
    first, second, third = (folder / f"runs/benign-farm-{seed}" for seed in range(3))
    before = gridrange.dataset(tiny, folder, network="wired").rows("train")
    untouched = made(folder)["benign-farm-2"]
    (first / "flows.parquet").write_bytes((first / "flows.parquet").read_bytes()[:999])
    shutil.copy(third / "capture.pcapng", second)
    (folder / "test.parquet").unlink()
    mine = [folder / "notes.txt", folder / "train.csv", folder / "runs/README", third / "plot.png"]
    for path in mine:
        path.write_text("mine")
    left = [folder / ".test.parquet.77.partial", third / ".flows.parquet.gridrange-partial"]
    for path in left:
        path.touch()
    with pytest.raises(gridrange.UserError, match=r"farm-0/flows.parquet is missing or damaged"):
        gridrange.evaluate(None, folder)
    with pytest.raises(gridrange.UserError, match=r"train.csv is not this dataset's own"):
        gridrange.dataset(tiny, folder, csv=True)

    again = gridrange.dataset(tiny, folder, network="wired")
    said = "\n".join(again.repairs)
    assert all(
        name in said for name in ("farm-0/flows.parquet", "farm-1/capture.pcapng", "test.parquet")
    )
    assert again.audit.findings[0].faults == []
    pd.testing.assert_frame_equal(again.rows("train"), before)
    assert made(folder)["benign-farm-2"] == untouched
    assert [path.read_text() for path in mine] == ["mine"] * 4
    assert not any(path.exists() for path in left)
    assert any((folder / "damaged").rglob("capture.pcapng"))

    (folder / "dataset.json").write_text("{")
    assert "dataset.json was damaged" in gridrange.dataset(tiny, folder).repairs[0]
    assert [path.read_text() for path in mine] == ["mine"] * 4


@shares_smoke
def test_no_name_in_a_dataset_leads_out_of_it(smoke_dataset, tmp_path):
    copy = shutil.copytree(smoke_dataset, tmp_path / "copy", copy_function=os.link)
    run = copy / "runs/mitm-neighbourhood-100"
    run.symlink_to(run.rename(tmp_path / "elsewhere"))
    for call in (
        partial(gridrange.dataset, "smoke", extract_again=True),
        partial(gridrange.evaluate, None),
    ):
        with pytest.raises(gridrange.UserError, match="leads out of"):
            call(copy)
    index = (copy / "dataset.json").read_text().replace(run.name, "../../elsewhere")
    (copy / "dataset.json").unlink()
    (copy / "dataset.json").write_text(index)
    with pytest.raises(gridrange.UserError, match="is not the name of something in the folder"):
        gridrange.audit(copy)


@shares_smoke
def test_another_campaigns_folder_is_refused_and_left_whole(smoke_dataset, tiny):
    with pytest.raises(gridrange.UserError, match="from another campaign"):
        gridrange.dataset(tiny, smoke_dataset)
    assert not Index.read(smoke_dataset).altered_files(smoke_dataset)


def test_a_stopped_build_resumes_and_repeats_no_finished_run(tiny, cli, tmp_path):
    folder, finished = tmp_path / "out", {}
    arguments = ["dataset", tiny, "--out", folder, "--jobs", "1", "--network", "wired"]
    for count, how in enumerate([signal.SIGINT, signal.SIGKILL], start=1):
        build = subprocess.Popen([sys.executable, "-m", "gridrange", *arguments])
        wait_for(
            lambda count=count: (
                len(made(folder)) >= count and any(folder.glob(".unfinished/*/.spool/*.log"))
            ),
            build,
        )
        if count == 1:
            with pytest.raises(gridrange.UserError, match="another command"):
                gridrange.dataset(tiny, folder)
        family = psutil.Process(build.pid).children(recursive=True)
        build.send_signal(how)
        assert build.wait() != 0
        assert all(
            p.status() == psutil.STATUS_ZOMBIE for p in psutil.wait_procs(family, timeout=5)[1]
        )
        assert not (folder / "dataset.json").exists()
        finished |= made(folder)
    cli(*arguments)
    assert len(Index.read(folder).runs) == 3
    assert finished.items() <= made(folder).items()


def test_failures_are_retried_and_reported_and_a_full_disk_stops_the_build(
    tiny, tmp_path, monkeypatch
):
    produce, folder = workers.produce, tmp_path / "out"
    troubles = {}

    def troubled(plan, *arguments, **options):
        if troubles.get(plan.seed):
            raise troubles[plan.seed].pop()
        return produce(plan, *arguments, **options)

    def build():
        return gridrange.dataset(tiny, folder, jobs=1, network="wired")

    monkeypatch.setattr(workers, "produce", troubled)
    troubles |= {0: [OSError(errno.ENOSPC, "No space left on device")]}
    with pytest.raises(gridrange.UserError, match="the disk is full"):
        build()
    troubles |= {1: [gridrange.UserError("it hung")] * 3}
    with pytest.raises(gridrange.UserError, match=r"1 runs failed 3 times(.|\n)*farm-1: it hung"):
        build()
    assert len(made(folder)) == 2
    troubles |= {1: [gridrange.UserError("it hung")]}
    assert build().index.retries == {"benign-farm-1": ["it hung"]}


def test_a_cluster_builds_it_although_a_worker_is_killed(tiny, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", Path(sys.executable).with_name("dask")
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*command):
            process = stack.enter_context(subprocess.Popen(list(map(str, command))))
            stack.callback(process.kill)
            return process

        start(dask, "scheduler", "--port", port, *loopback)
        doomed, _ = (
            start(
                dask,
                "worker",
                address,
                "--nthreads",
                1,
                "--no-nanny",
                "--local-directory",
                tmp_path / name,
                *loopback,
            )
            for name in "ab"
        )
        build = start(
            sys.executable, "-m", "gridrange", "dataset", tiny, "--out", tmp_path / "out",
            "--scheduler", address, "--jobs", 2, "--network", "wired",
        )  # fmt: skip
        wait_for(lambda: any((tmp_path / "a").rglob("emulation.log")), build)
        doomed.kill()
        assert build.wait() == 0
        assert not any((tmp_path / "b").rglob("manifest.json"))
    assert gridrange.audit(tmp_path / "out").passed
    assert {Manifest.read(run).seed for run in (tmp_path / "out/runs").iterdir()} == {0, 1, 2}
