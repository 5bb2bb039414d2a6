"""Setup with real make, tar, apt and locks, on a made-up source tree that builds in an instant."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import gridrange
from capture.errors import UserError
from capture.stored import sha256
from testbed.engines import kernel

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, kernel._TOOLS)) or os.uname().machine != "x86_64",
    reason="the kernel's build tools are not installed",
)

# Each object is logged when it is made. The second waits, half-written, while `hold` exists.
MAKEFILE = """
allnoconfig:
\tgrep -v '{dropped}' $(O)/$(KCONFIG_ALLCONFIG) >$(O)/.config
linux: $(O)/one.o $(O)/two.o
\tcat $^ >$(O)/linux
$(O)/one.o:
\techo one >>{stage}/made; echo '  CC one'; printf {name} >$@
$(O)/two.o: $(O)/one.o
\techo two >>{stage}/made; printf ' kern' >$@.tmp; touch {stage}/reached
\twhile [ -e {stage}/hold ]; do sleep 0.02; done; printf el >>$@.tmp; mv $@.tmp $@
\t{last}
"""
BUILDER = """
import sys
from pathlib import Path
from testbed.engines.kernel import build_kernel
build_kernel(Path(sys.argv[1]), lambda step, _share: print(step, flush=True))
"""


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "prefix").mkdir()
    monkeypatch.setattr(kernel, "_PREFIX", tmp_path / "prefix")


@pytest.fixture
def source(tmp_path):
    def make(name="first", *, packed=None, dropped="^$$", last="true"):
        tree = tmp_path / name / "linux-9.9"
        (tree / "arch/um").mkdir(parents=True)
        (tree / "arch/um/Kconfig").touch()
        rules = MAKEFILE.format(stage=tmp_path, name=name, dropped=dropped, last=last)
        (tree / "Makefile").write_text(rules)
        if packed is None:
            return tree
        tarball = tmp_path / "my linux.tar.xz"
        subprocess.run(["tar", "-caf", tarball, "-C", tree.parent, packed], check=True)
        return tarball

    return make


@pytest.fixture
def builders(tmp_path):
    """Starts builds in other processes, which stall halfway until `hold` is removed."""
    started = []
    (tmp_path / "hold").touch()

    def start(source):
        command = [sys.executable, "-c", BUILDER, source]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        started.append(subprocess.Popen(command, text=True, start_new_session=True, **pipes))
        while not (tmp_path / "reached").exists():
            assert started[-1].poll() is None
            time.sleep(0.01)
        return started[-1]

    yield start
    (tmp_path / "hold").unlink(missing_ok=True)
    for builder in started:
        builder.kill()
        builder.communicate()


def build(source, **options):
    return kernel.build_kernel(source, lambda _step, _share: None, **options).read_text()


def made(tmp_path):
    return (tmp_path / "made").read_text().split()


@pytest.mark.parametrize("packed", [None, "linux-9.9", "."])
def test_a_tree_or_tarball_is_built_once_and_leaves_no_litter(source, packed, tmp_path):
    path = source(packed=packed)
    assert [build(path), build(path), build(None)] == ["first kernel"] * 3
    assert made(tmp_path) == ["one", "two"]
    assert not [entry for entry in kernel.cache_folder().iterdir() if entry.is_dir()]
    build(path, rebuild=True)
    assert made(tmp_path) == ["one", "two"] * 2


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("whom", [os.kill, os.killpg])
def test_an_interrupted_build_caches_nothing_and_resumes(source, builders, tmp_path, how, whom):
    tarball = source(packed=".")
    builder = builders(tarball)
    whom(builder.pid, how)
    builder.wait()
    assert kernel.cached_kernel() is None
    (tmp_path / "hold").unlink()
    assert build(tarball) == "first kernel"
    assert made(tmp_path).count("one") == 1


def test_two_at_once_build_once(source, builders, tmp_path):
    tree = source()
    first, second = builders(tree), builders(tree)
    assert second.stdout.readline().startswith("Waiting for another")
    (tmp_path / "hold").unlink()
    assert (first.wait(), second.wait()) == (0, 0)
    assert kernel.cached_kernel().read_text() == "first kernel"
    assert made(tmp_path) == ["one", "two"]


def test_a_tarball_replaced_after_an_interruption_is_unpacked_afresh(source, builders, tmp_path):
    builder = builders(source(packed="."))
    builder.kill()
    (tmp_path / "hold").unlink()
    assert build(source("second", packed=".")) == "second kernel"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"last": "echo 'gelf.h: No such file' >&2; false"}, "gelf.h: No such file"),
        ({"dropped": "TIME_TRAVEL"}, "cannot be built with UML_TIME_TRAVEL_SUPPORT"),
    ],
)
def test_a_failed_build_says_why_and_keeps_the_old_kernel(source, fault, message):
    build(source())
    with pytest.raises(UserError, match=message):
        build(source("second", **fault))
    assert kernel.cached_kernel().read_text() == "first kernel"


def test_what_is_not_kernel_source_is_refused(source, tmp_path):
    cut, other = source(packed="."), tmp_path / "other.tar"
    cut.write_bytes(cut.read_bytes()[:100])
    subprocess.run(["tar", "-cf", other, "-C", Path(__file__).parent, "test_kernel.py"], check=True)
    for path, message in {
        tmp_path / "absent": "does not exist",
        tmp_path: "is not a Linux source tree",
        cut: "cannot unpack",
        other: "is not Linux's source",
        source("two words"): "no space or colon",
    }.items():
        with pytest.raises(UserError, match=message):
            build(path)
    assert kernel.cached_kernel() is None


@pytest.mark.parametrize(
    ("absent", "message"), [("apt-get", "no apt.*--source TARBALL"), ("flex", "needs flex; run")]
)
def test_a_missing_tool_is_named(absent, message, tmp_path, monkeypatch):
    for tool in set(kernel._TOOLS) - {absent}:
        (tmp_path / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=message):
        build(None)


def test_a_noexec_cache_is_named(source, tmp_path):
    if subprocess.run(["unshare", "--map-root-user", "true"]).returncode:
        pytest.skip("staging needs user namespaces")
    script = 'mkdir "$XDG_CACHE_HOME"; mount -t tmpfs -o noexec none "$XDG_CACHE_HOME"; exec "$@"'
    stage = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh"]
    done = subprocess.run([*stage, sys.executable, "-c", BUILDER, source()], capture_output=True)
    assert b"mounted noexec; point XDG_CACHE_HOME" in done.stderr


def test_setup_shares_the_kernel_with_other_users(source, tmp_path, monkeypatch):
    monkeypatch.setattr("gridrange.workflows.setup._compile_flow_engine", lambda: None)
    assert gridrange.setup(source()) == kernel.cached_kernel()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another user"))
    assert kernel.cached_kernel().is_relative_to(tmp_path / "prefix")
    assert kernel.cached_kernel().read_text() == "first kernel"


@pytest.mark.skipif(not shutil.which("apt-get"), reason="this system has no apt")
def test_apt_gives_the_newest_source_that_it_still_has(source, tmp_path, monkeypatch):
    mirror, index = tmp_path / "mirror", []
    mirror.mkdir()
    for version in ("6.1", "6.12", "6.20", "7.1"):
        name, tree = f"linux-source-{version}", tmp_path / f"package-{version}"
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n"
        (tree / "usr/src").mkdir(parents=True)
        (tree / "DEBIAN").mkdir(mode=0o755)
        (tree / "DEBIAN/control").write_text(control)
        source(version, packed="linux-9.9").rename(tree / f"usr/src/{name}.tar.xz")
        package = mirror / f"{name}.deb"
        subprocess.run(["dpkg-deb", "--build", tree, package], check=True, capture_output=True)
        facts = f"Size: {package.stat().st_size}\nSHA256: {sha256(package)}\n"
        index.append(f"{control}Filename: {package.name}\n{facts}")
    (mirror / "Packages").write_text("\n".join(index))
    (tmp_path / "lists/partial").mkdir(parents=True)
    (tmp_path / "sources.list").write_text(f"deb [trusted=yes] copy:{mirror} ./\n")
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc "{tmp_path}"; Dir::State "{tmp_path}"; Dir::Cache "{tmp_path}";\n'
        'Dir::State::status "/dev/null"; APT::Sandbox::User "";\n'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    with pytest.raises(
        UserError, match="no recent linux-source package; try `sudo apt-get update`"
    ):
        build(None, rebuild=True)
    subprocess.run(["apt-get", "update"], check=True, capture_output=True)
    (mirror / "linux-source-7.1.deb").unlink()
    assert build(None) == "6.20 kernel"
