"""Setup with real make, tar, apt and locks, on a made-up source tree that builds in an instant."""

import hashlib
import http.server
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import gridrange
from capture.errors import UserError
from capture.stored import sha256
from testbed.engines import checks, kernel, kernel_offers

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, kernel._TOOLS)) or os.uname().machine != "x86_64",
    reason="the kernel's build tools are not installed",
)

# Each object is logged when it is made. The second waits, half-written, while `hold` exists.
MAKEFILE = """
allnoconfig:
\tgrep -v '{dropped}' $(O)/$(KCONFIG_ALLCONFIG) >$(O)/.config
linux: $(O)/one.o $(O)/two.o
\tcat {linked} >$(O)/linux; chmod +x $(O)/linux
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
from testbed.engines import kernel
kernel._PREFIX = kernel.cache_folder()
source = Path(sys.argv[1]) if sys.argv[1] else None
kernel.build_kernel(source, lambda _: None, lambda step, _: print(step, flush=True), print)
"""
REAL_KERNEL = kernel.cached_kernel()
BROKEN = "echo 'gelf.h: No such file' >&2; false"


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRIDRANGE_KERNEL_MIRROR", "")
    monkeypatch.setattr("gridrange.workflows.setup._compile_flow_engine", lambda: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "prefix").mkdir()
    monkeypatch.setattr(kernel, "_PREFIX", tmp_path / "prefix")


@pytest.fixture
def source(tmp_path):
    def make(name="first", *, packed=None, dropped="^$$", last="true", linked="$^"):
        tree = tmp_path / name / "linux-9.9"
        (tree / "arch/um").mkdir(parents=True)
        (tree / "arch/um/Kconfig").touch()
        rules = MAKEFILE.format(
            stage=tmp_path, name=name, dropped=dropped, last=last, linked=linked
        )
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
    """Builds with no boot test. Remarks are printed."""
    built = kernel.build_kernel(source, lambda _kernel: None, lambda *_: None, print, **options)
    return built.read_text()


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
        ({"last": BROKEN}, "gelf.h: No such file"),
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


def test_a_missing_tool_is_named(tmp_path, monkeypatch):
    for tool in set(kernel._TOOLS) - {"flex"}:
        (tmp_path / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="needs flex; run"):
        build(None)


def test_a_noexec_cache_is_named(source, tmp_path):
    if subprocess.run(["unshare", "--map-root-user", "true"]).returncode:
        pytest.skip("staging needs user namespaces")
    script = 'mkdir "$XDG_CACHE_HOME"; mount -t tmpfs -o noexec none "$XDG_CACHE_HOME"; exec "$@"'
    stage = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh"]
    done = subprocess.run([*stage, sys.executable, "-c", BUILDER, source()], capture_output=True)
    assert b"mounted noexec; point XDG_CACHE_HOME" in done.stderr


def test_setup_shares_the_kernel_with_other_users(warp, source, tmp_path, monkeypatch):
    assert gridrange.setup(source(linked=REAL_KERNEL)) == kernel.cached_kernel()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another user"))
    assert kernel.cached_kernel().is_relative_to(tmp_path / "prefix")
    assert sha256(kernel.cached_kernel()) == sha256(REAL_KERNEL)


def test_a_kernel_that_does_not_boot_never_replaces_one_that_does(warp, source):
    gridrange.setup(source(linked=REAL_KERNEL))
    with pytest.raises(UserError, match="was built, but does not boot"):
        gridrange.setup(source("second"))
    assert sha256(kernel.cached_kernel()) == sha256(REAL_KERNEL)


class Mirror:
    """A package mirror in a folder, and an apt that knows no other."""

    def __init__(self, folder, source):
        self.folder, self._source = folder, source
        (folder / "lists/partial").mkdir(parents=True)
        (folder / "sources.list").write_text(f"deb [trusted=yes] copy:{folder} stable main\n")
        (folder / "apt.conf").write_text(
            f'Dir::Etc "{folder}"; Dir::State "{folder}"; Dir::Cache "{folder}";\n'
            'Dir::State::status "/dev/null"; APT::Sandbox::User "";\n'
            'Acquire::AllowInsecureRepositories "true"; APT::Get::AllowUnauthenticated "true";\n'
        )

    def publish(self, sources, suite="stable", label="Debian"):
        """`sources` gives the faults, if any, of each release of Linux."""
        index = self.folder / "dists" / suite / "main/binary-amd64/Packages"
        index.parent.mkdir(parents=True, exist_ok=True)
        index.write_text("\n".join(self._package(*pair) for pair in sources.items()))
        (index.parents[2] / "Release").write_text(
            f"Label: {label}\nSuite: {suite}\nDate: Thu, 01 Jan 2026 00:00:00 UTC\nSHA256:\n"
            f" {sha256(index)} {index.stat().st_size} main/binary-amd64/Packages\n"
        )
        subprocess.run(["apt-get", "update"], check=True, capture_output=True)

    def _package(self, release, faults):
        name = f"linux-source-{release.partition('-')[0]}"
        tree, package = self.folder / release, self.folder / f"{release}.deb"
        control = f"Package: {name}\nVersion: {release}\nArchitecture: all\nDescription: -\n"
        (tree / "usr/src").mkdir(parents=True)
        (tree / "DEBIAN").mkdir(mode=0o755)
        (tree / "DEBIAN/control").write_text(control)
        self._source(release, packed=".", **faults).rename(tree / f"usr/src/{name}.tar.xz")
        subprocess.run(["dpkg-deb", "--build", tree, package], check=True, capture_output=True)
        facts = f"Size: {package.stat().st_size}\nSHA256: {sha256(package)}\n"
        return f"{control}Filename: {package.name}\n{facts}"


@pytest.fixture
def mirror(source, tmp_path, monkeypatch):
    if not shutil.which("apt-get"):
        pytest.skip("this system has no apt")
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "mirror/apt.conf"))
    return Mirror(tmp_path / "mirror", source)


@pytest.fixture
def kernel_org(source, tmp_path, monkeypatch):
    """A mirror of kernel.org on loopback, with two releases. It serves half of those in `cut`."""
    files = {
        f"/v6.x/linux-{release}.tar.xz": source(release, packed="linux-9.9").read_bytes()
        for release in kernel_offers._RELEASES
    }
    checksums = [hashlib.sha256(content).hexdigest() for content in files.values()]
    monkeypatch.setattr(
        kernel_offers, "_RELEASES", dict(zip(kernel_offers._RELEASES, checksums, strict=True))
    )

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            content = files[self.path]
            self.send_response(200)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if self.path in server.cut else content)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.cut = files, []
        monkeypatch.setenv("GRIDRANGE_KERNEL_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_newest_source_that_can_be_had_and_builds_is_used(mirror, capsys):
    mirror.publish({"6.1": {}, "6.12": {}, "6.20": {}})
    backports = {"7.1": {"dropped": "HWSIM"}, "7.2": {}, "7.10": {"last": BROKEN}}
    mirror.publish(backports, "trixie-backports")
    (mirror.folder / "7.2.deb").unlink()
    assert build(None) == "6.20 kernel"
    said = capsys.readouterr().out
    log = re.match(r"Passing over linux-source-7.10 7.10: .* not build; (\S+) ends", said)[1]
    assert "gelf.h" in Path(log).read_text()
    assert "Passing over linux-source-7.2 7.2: cannot download it" in said
    assert "Passing over linux-source-7.1 7.1: this kernel source cannot be built with" in said
    assert said.endswith("Built the warp kernel from linux-source-6.20 6.20\n")
    assert not [entry for entry in kernel.cache_folder().iterdir() if entry.is_dir()]


def test_a_source_that_does_not_boot_gives_way(warp, mirror, capsys):
    mirror.publish({"7.1": {"linked": REAL_KERNEL}, "7.2": {}})
    assert sha256(gridrange.setup()) == sha256(REAL_KERNEL)
    assert "7.2: the kernel was built, but does not boot" in capsys.readouterr().err


def test_a_machine_that_boots_nothing_blames_no_source(mirror, tmp_path, monkeypatch):
    mirror.publish({"7.1": {}, "7.2": {}})
    (tmp_path / "unshare").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert gridrange.setup().read_text() == "7.2 kernel"


def test_a_failed_source_is_not_kept_once_it_is_mended(mirror):
    mirror.publish({"6.1": {}})
    mirror.publish({"7.2-1": {"last": BROKEN}}, "trixie-backports")
    with pytest.raises(UserError, match=r"no kernel source could be had.*--source TARBALL"):
        build(None)
    mirror.publish({"7.2-2": {}}, "trixie-backports")
    assert build(None) == "7.2-2 kernel"


def test_a_source_is_tried_again_once_the_machine_is_mended(mirror, tmp_path):
    mirror.publish({"7.2": {"last": f"test -e {tmp_path}/header"}})
    with pytest.raises(UserError, match="no kernel source could be had"):
        build(None)
    (tmp_path / "header").touch()
    assert build(None) == "7.2 kernel"


def test_an_interrupted_fallback_resumes_where_it_was(mirror, builders, tmp_path, capsys):
    mirror.publish({"7.1": {}, "7.2": {"dropped": "HWSIM"}})
    builders("").kill()
    (tmp_path / "hold").unlink()
    for package in mirror.folder.glob("*.deb"):
        package.unlink()
    assert build(None) == "7.1 kernel"
    assert "7.2: this kernel source cannot be built with" in capsys.readouterr().out
    assert made(tmp_path).count("one") == 1


def test_missing_backports_and_the_slower_kernel_are_named(mirror, monkeypatch, tmp_path, capsys):
    (tmp_path / "old").write_text("Linux version 6.12.117 (builder)")
    mirror.publish({"6.12": {"linked": tmp_path / "old"}})
    monkeypatch.setattr("gridrange.workflows.setup.boot_fault", lambda _kernel: None)
    gridrange.setup()
    said = capsys.readouterr().err
    assert said.startswith("Cannot reach trixie-backports")
    assert "the warp kernel is Linux 6.12, which is slower than 6.16 and later" in said
    kernel.cached_kernel().write_text("Linux version 7.2.1 (builder)")
    assert checks.slow_guest() is None


def test_ubuntu_gets_its_source_from_kernel_org(mirror, kernel_org, capsys):
    mirror.publish({"6.8.0": {}}, label="Ubuntu")
    newest = next(iter(kernel_offers._RELEASES))
    assert build(None) == f"{newest} kernel"
    assert capsys.readouterr().out == f"Built the warp kernel from kernel.org's Linux {newest}\n"


@pytest.mark.parametrize("fault", ["was cut after", "does not match the release's checksum"])
def test_a_bad_download_is_never_built(kernel_org, fault, tmp_path, monkeypatch, capsys):
    for tool in [*kernel._TOOLS, "grep", "cat", "chmod", "touch", "mv", "true"]:  # and no apt
        (tmp_path / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tmp_path))
    newer, older = kernel_org.files
    if "cut" in fault:
        kernel_org.cut.append(newer)
    else:
        kernel_org.files[newer] = kernel_org.files[older]
    assert build(None) == f"{[*kernel_offers._RELEASES][1]} kernel"
    assert f"{newer} {fault}" in capsys.readouterr().out
    assert made(tmp_path) == ["one", "two"]
