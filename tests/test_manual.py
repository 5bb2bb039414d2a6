"""The manual's commands and Python examples, run as they are written but at the smallest size."""

import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from capture.runs import Manifest

PAGES = {
    page.stem.lower(): page.read_text()
    for page in (Path("README.md"), *sorted(Path("docs").glob("*.md")))
}
# The last value of an option counts. The tests of `detect` cover interfaces, in a namespace.
SHRINKING = """
gridrange() {
  case $1 in
  run) [[ $2 == examples/* ]] || set -- "$@" --duration 20 ;;
  dataset) set -- "${@/#iot/smoke}" ;;
  download) set -- "$@" --from "$GRIDRANGE_TEST_DATA/nsl-kdd" ;;
  train) set -- "$@" --epochs 1 --units 2 --max-rows 2000 ;;
  update) set -- "$@" --epochs 1 --max-rows 500 ;;
  studies) set -- "$@" --only comparison --arch lightgbm --folds 2 --rows 1000 ;;
  coordinate) set -- "$@" --arch edge --epochs 1 --listen 127.0.0.1:$port ;;
  federate) set -- "$@" --coordinator 127.0.0.1:$port ;;
  detect | flows) [[ $2 != -i ]] || set -- "$@" --help ;;
  esac
  "$python" -m gridrange "$@" || { echo "gridrange $*" >>failed && false; }
}
tcpdump() { cat capture.pcap; }
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.S)


def commands(page):
    """Blocks that install the system's packages are tried by the tests of installing."""
    script = "".join(block for block in blocks(page, "sh") if "sudo " not in block)
    return re.findall(r"^(?:tcpdump .*\| )?gridrange .*", script, re.M)


@pytest.fixture
def desk(smoke_dataset, tmp_path):
    """A folder with the files that the manual supposes a reader to have."""
    for name in ("smoke", "iot"):
        shutil.copytree(smoke_dataset, tmp_path / "data" / name)
    shutil.copytree("examples", tmp_path / "examples")
    runs = {kind: next(smoke_dataset.glob(f"runs/{kind}-*")) for kind in ("mitm", "dos", "replay")}
    links = {f"runs/{kind}-1": run for kind, run in runs.items()}
    links |= {"north": runs["mitm"], "south": runs["dos"]}
    captures = {"capture": "mitm", "today": "mitm", "normal": "replay", "day/monday": "replay"}
    for name, kind in captures.items():
        links[f"{name}.pcap"] = runs[kind] / "capture.pcapng"
    for name, target in links.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(target)
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/today.pcap").symlink_to(runs["mitm"] / "capture.pcapng")
    (attack,) = Manifest.read(runs["mitm"]).model_dump()["attacks"]
    attacker = next(each for each in attack["devices"] if each["name"] in attack["attackers"])
    (tmp_path / "lab/attacks.csv").write_text(
        f"start,end,label,attacker\n{attack['start']},{attack['end']},mitm,{attacker['mac']}\n"
    )
    (tmp_path / "reviewed.csv").write_text("incident,label\n1,mitm\n")
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands_run(page, desk, request):
    script = "\n".join(commands(page))
    if "KDD" in script:
        records = request.getfixturevalue("public_data") / "nsl-kdd"
        if "download" not in script:
            (desk / "nsl-kdd").symlink_to(records)
    with socket.create_server(("127.0.0.1", 0)) as free:
        variables = f"python=$0 port={free.getsockname()[1]}"
    command = ["bash", "-ec", f"{variables}\n{SHRINKING}\n{script}\nwait", sys.executable]
    done = subprocess.run(command, cwd=desk, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    assert not (desk / "failed").exists(), done.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, desk):
    script = "\n".join(blocks(page, "python"))
    done = subprocess.run([sys.executable, "-c", script], cwd=desk, capture_output=True, text=True)
    assert not done.returncode, done.stderr
