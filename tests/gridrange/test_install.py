"""The ways in: a wheel, a git URL, install.sh and the launcher."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

import gridrange

CHECKOUT = Path(__file__).parents[2]
HEAVY = {"numba", "numpy", "pandas", "pyarrow", "pydantic", "scapy", "tensorflow", "keras"}


def call(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the files as they are now, committed or not."""
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    folder = tmp_path_factory.mktemp("repository")
    call("git", "init", folder)
    git = ["git", f"--git-dir={folder}/.git", "-c", "user.name=test", "-c", "user.email=test@test"]
    call(*git, f"--work-tree={CHECKOUT}", "add", ".", cwd=CHECKOUT)
    call(*git, "commit", "--message", "snapshot", "--no-gpg-sign", cwd=folder)
    call(*git, "checkout", ".", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_every_package(repository, wheel):
    packages = [path.parent.name for path in repository.glob("*/__init__.py")]
    files = call("git", "ls-files", *packages, cwd=repository).splitlines()
    packed = [name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name]
    assert sorted(packed) == sorted(files)


@pytest.mark.skipif(
    "GRIDRANGE_TEST_INSTALLS" not in os.environ,
    reason="it takes minutes; set GRIDRANGE_TEST_INSTALLS to the Python to install for",
)
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_empty_environment_runs_mitm(origin, repository, wheel, tmp_path):
    call(os.environ["GRIDRANGE_TEST_INSTALLS"], "-m", "venv", tmp_path / "venv")
    pip, gridrange = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/gridrange"
    call(pip, "install", wheel if origin == "wheel" else f"git+{repository.as_uri()}")
    assert not {"tensorflow", "tensorflow_cpu", "keras", "distributed"} & {
        package["name"] for package in json.loads(call(pip, "list", "--format=json"))
    }

    assert " mitm " in call(gridrange, "run", "mitm", cwd=tmp_path).partition("ALERT")[2]
    run = tmp_path / "runs/mitm-1"
    manifest = json.loads((run / "manifest.json").read_text())
    assert [(a["succeeded"], a["caught"]) for a in manifest["detection"]["attacks"]] == [
        (True, True)
    ]
    assert "Plotly" in (run / "report.html").read_text()

    training = [gridrange, "train", run, "--out", tmp_path / "model"]
    refusal = subprocess.run(training, capture_output=True, text=True).stderr
    line = shlex.split(refusal.partition("needs the train extra: ")[2])
    assert "tensorflow" in call(*line, "--dry-run", cwd=tmp_path).partition("Would install")[2]


def test_only_extras_ask_for_the_heavy_libraries():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    heavy = ("tensorflow", "keras", "dask", "distributed", "scikit-learn")
    assert not [name for name in project["dependencies"] if name.startswith(heavy)]


def test_every_command_is_a_function_that_a_notebook_can_complete():
    from gridrange.cli import app

    assert {command.name for command in app.registered_commands} == {*dir(gridrange)} - {
        "UserError"
    }


def test_help_imports_nothing_heavy():
    script = "import sys, gridrange.cli; print(*sys.modules)"
    assert not HEAVY & set(call(sys.executable, "-c", script).split())


def test_install_script_refuses_an_unknown_extra_before_doing_anything(tmp_path):
    environment = os.environ | {"GRIDRANGE_VENV": str(tmp_path / "venv")}
    command = [CHECKOUT / "install.sh", "train,tarin"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "no option or extra is named 'train,tarin'" in done.stderr
    assert not (tmp_path / "venv").exists()


@pytest.fixture
def launch(tmp_path):
    """Runs a copy of the launcher, under a Python that has no gridrange beside it."""
    (tmp_path / "testbed").mkdir()
    launcher = shutil.copy(CHECKOUT / "testbed/run_scenario.py", tmp_path / "testbed")
    (tmp_path / "python3").symlink_to(Path(sys.executable).resolve())

    def start(**environment):
        environment["PATH"] = f"{tmp_path}:{tmp_path}/on-path/bin"
        done = subprocess.run([launcher, "a b"], env=environment, capture_output=True, text=True)
        return done.stdout + done.stderr

    return start


def stand_in(environment, shell="/bin/sh"):
    command = environment / "bin/gridrange"
    command.parent.mkdir(parents=True, exist_ok=True)
    command.write_text(f'#!{shell}\necho "{environment.name} $1 [$2]"\n')
    command.chmod(0o755)


def test_the_launcher_finds_the_nearest_environment_that_runs(launch, tmp_path):
    assert launch() == f"error: gridrange is not installed yet; run {tmp_path}/install.sh\n"
    stand_in(tmp_path / "on-path")
    stand_in(tmp_path / ".venv", shell="/another/machine/python")
    assert launch() == "on-path run [a b]\n"
    stand_in(tmp_path / ".venv")
    assert launch() == ".venv run [a b]\n"
    stand_in(tmp_path / "named")
    assert launch(GRIDRANGE_VENV=str(tmp_path / "named")) == "named run [a b]\n"
