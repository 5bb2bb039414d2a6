"""Each finding is staged in namespaces of the test's own, and read from the command."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gridrange
from testbed.engines.kernel import cached_kernel
from testbed.engines.launch import tool_path

# Makes the named system calls fail, as a container's default profile does, then runs a command.
FORBID = """
import ctypes, os, struct, sys
step = struct.Struct("HBBI").pack
steps = [step(0x20, 0, 0, 0)]
for number in sys.argv[1].split(","):
    steps += [step(0x15, 0, 1, int(number)), step(0x06, 0, 0, 0x50001)]
steps.append(step(0x06, 0, 0, 0x7FFF0000))
code = ctypes.create_string_buffer(b"".join(steps))
program = struct.pack("HP", len(steps), ctypes.addressof(code))
assert ctypes.CDLL(None).prctl(22, 2, program, 0, 0) == 0
os.execvp(sys.argv[2], sys.argv[2:])
"""
PTRACE, UNSHARE, SECCOMP = 101, 272, 317
AS_ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="it uses x86 system calls")


@pytest.fixture(autouse=True)
def _stageable(readiness):
    if obstacle := readiness.engine_obstacle("host"):
        pytest.skip(str(obstacle))
    if subprocess.run(["unshare", "--map-root-user", "true"]).returncode:
        pytest.skip("staging needs user namespaces")


class Machine:
    """This machine, as changed by a shell script, a wrapping command and an environment."""

    def __init__(self, script="", wrapper=(), **environment):
        stage = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc"]
        self._command = [*stage, "sh", "-ec", f'{script}\nexec "$@"', "sh", *wrapper]
        self._environment = os.environ | {"MININET_WIFI": ""} | environment

    def gridrange(self, *arguments):
        command = [*self._command, sys.executable, "-m", "gridrange", *map(str, arguments)]
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def diagnose(self):
        done = self.gridrange("doctor", "--json")
        assert done.stdout, done.stderr
        diagnosis = json.loads(done.stdout)
        assert done.returncode == (diagnosis["default"] is None)
        return diagnosis | {(f["engine"], f["network"]): f for f in diagnosis["findings"]}


def forbidding(*calls):
    return [sys.executable, "-c", FORBID, ",".join(map(str, calls))]


def over(path, text, tmp_path):
    """A line of script that gives a file other content."""
    stand_in = tmp_path / Path(path).name
    stand_in.write_text(text)
    stand_in.chmod(0o755)
    return f"mount --bind {shlex.quote(str(stand_in))} {path}"


def without(program):
    return f"mount --bind /dev/null {shutil.which(program, path=tool_path())}"


def fake_mininet_wifi(folder, version):
    (folder / "mn_wifi").mkdir()
    (folder / "mn_wifi/net.py").write_text(f'VERSION = "{version}"\n')
    return str(folder)


def test_table_gives_a_cause_and_fix_once(warp):
    shown = Machine(without("hostapd")).gridrange("doctor").stdout
    assert "warp    wired         works" in shown
    assert "warp    hwsim         no, see 2" in shown
    assert shown.count("2. cannot find hostapd\n   Fix: sudo apt-get install hostapd\n") == 1
    assert shown.endswith("Runs use the warp engine and the wired network.\n")


def test_an_ordinary_user_needs_no_root(warp):
    found = Machine(wrapper=AS_ORDINARY_USER, PATH="/usr/bin:/bin").diagnose()
    assert found["warp", "hwsim"]["works"]
    assert found["host", "wired"]["works"]


def test_kernel_without_radios_and_run_says_the_same(tmp_path):
    release = over("/proc/sys/kernel/osrelease", "6.6.87.2-microsoft-standard-WSL2\n", tmp_path)
    machine = Machine(f"{release}; mount -t tmpfs none /sys/module")
    finding = machine.diagnose()["host", "hwsim"]
    assert finding["cause"].startswith("WSL2's kernel")
    out = tmp_path / "run"
    done = machine.gridrange("run", "mitm", "--engine", "host", "--network", "hwsim", "--out", out)
    assert done.returncode == 1
    assert f"{finding['cause']}. Fix: {finding['fix']}" in done.stderr
    assert not out.exists()


def test_restricted_user_namespaces():
    # The limit counts the one that makes the test an ordinary user, so it is lowered afterwards.
    lower = 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"'
    wrapper = [*AS_ORDINARY_USER, "--keep-caps", "sh", "-ec", lower, "sh"]
    found = Machine(wrapper=wrapper).diagnose()
    assert found["default"] is None
    assert {f["fix"] for f in found["findings"]} == {
        "sudo sysctl user.max_user_namespaces=10000, or run with sudo"
    }


@x86_only
def test_ubuntus_restriction_on_user_namespaces():
    setting = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
    script = f"mount -t tmpfs none /proc/sys/kernel; echo 1 >{setting}"
    found = Machine(script, [*AS_ORDINARY_USER, "--keep-caps", *forbidding(UNSHARE)]).diagnose()
    assert "apparmor_restrict_unprivileged_userns=0" in found["host", "wired"]["fix"]


@x86_only
def test_container_without_namespaces():
    found = Machine(wrapper=forbidding(UNSHARE)).diagnose()
    assert "Operation not permitted" in found["warp", "hwsim"]["cause"]
    assert "--privileged" in found["warp", "hwsim"]["fix"]


def test_container_with_masked_sysfs():
    found = Machine("mount -t tmpfs none /sys/kernel", ["unshare", "--map-root-user"]).diagnose()
    assert "cannot mount /sys" in found["host", "wired"]["cause"]


def test_container_without_ptrace_or_seccomp(warp):
    found = Machine(wrapper=forbidding(PTRACE, SECCOMP)).diagnose()
    assert "neither seccomp nor ptrace" in found["warp", "hwsim"]["cause"]
    assert found["default"]["engine"] == "host"


def test_ptrace_is_enough_without_seccomp(warp):
    assert Machine(wrapper=forbidding(SECCOMP)).diagnose()["warp", "hwsim"]["works"]


@x86_only
def test_other_processor():
    found = Machine(wrapper=["setarch", "i686"]).diagnose()
    assert found["warp", "wired"]["cause"].endswith("needs an x86-64 processor, and this is i686")
    assert found["default"]["engine"] == "host"


def test_warp_kernel_not_built(warp, tmp_path):
    shared = Path(sys.prefix, "share/gridrange")
    script = f"mount -t tmpfs none {shlex.quote(str(shared))}" if shared.exists() else ""
    found = Machine(script, XDG_CACHE_HOME=str(tmp_path)).diagnose()
    assert found["warp", "hwsim"]["fix"] == "gridrange setup"


def test_damaged_warp_kernel(warp, tmp_path):
    (tmp_path / "gridrange").mkdir()
    (tmp_path / "gridrange" / cached_kernel().name).write_bytes(cached_kernel().read_bytes()[:9999])
    found = Machine(XDG_CACHE_HOME=str(tmp_path)).diagnose()
    assert found["warp", "hwsim"]["fix"] == "gridrange setup --rebuild"


def test_old_warp_kernel_is_named_as_slower(warp, tmp_path):
    (tmp_path / "gridrange").mkdir()
    old = Path(shutil.copy(cached_kernel(), tmp_path / "gridrange"))
    old.write_bytes(re.sub(rb"(?<=Linux version )\d", b"5", old.read_bytes()))
    found = Machine(XDG_CACHE_HOME=str(tmp_path)).diagnose()
    assert found["warp", "hwsim"]["works"]
    assert (
        "which is slower than 6.16 and later. Fix: gridrange setup --rebuild" in found["notes"][0]
    )


def test_cache_under_run(warp):
    copy = f"mkdir /run/gridrange; cp {shlex.quote(str(cached_kernel()))} /run/gridrange"
    found = Machine(f"mount -t tmpfs none /run; {copy}", XDG_CACHE_HOME="/run").diagnose()
    assert "a run has an empty /run of its own" in found["warp", "hwsim"]["cause"]


def test_confined_broker_stops_only_the_host_engine(warp, tmp_path):
    refusal = '#!/bin/sh\necho "Error: Unable to open config file $2." >&2; exit 3\n'
    mosquitto = shutil.which("mosquitto", path=tool_path())
    found = Machine(over(mosquitto, refusal, tmp_path)).diagnose()
    assert "AppArmor" in found["host", "wired"]["cause"]
    assert found["warp", "wired"]["works"]


def test_kernel_without_veth(tmp_path):
    ip = over(shutil.which("ip", path=tool_path()), "#!/bin/sh\nexit 2\n", tmp_path)
    assert "modprobe veth" in Machine(ip).diagnose()["host", "wired"]["fix"]


def test_untested_mininet_wifi_is_not_chosen_unasked(warp, tmp_path):
    found = Machine(MININET_WIFI=fake_mininet_wifi(tmp_path, "2.4")).diagnose()
    assert found["default"] == {"engine": "warp", "network": "hwsim"}
    assert found["notes"][0].startswith(f"Mininet-WiFi 2.4 in {tmp_path} is untested")


def test_harmless_conditions_are_named_and_stop_nothing(warp, tmp_path):
    folder, manager = tmp_path / "noexec", tmp_path / "NetworkManager"
    folder.mkdir()
    manager.symlink_to(shutil.which("bash"))
    script = f"""
        mount -t tmpfs -o noexec none {folder}
        mount -t tmpfs none /sys/kernel
        {manager} -c 'sleep 600; :' >/dev/null 2>&1 &
    """
    found = Machine(script, TMPDIR=str(folder)).diagnose()
    harmless = [note.split()[0] for note in found["notes"] if "harmless" in note]
    assert harmless == [str(folder), "debugfs", "NetworkManager"]
    assert found["warp", "hwsim"]["works"]
    assert found["host", "wired"]["works"]


def test_other_system_is_sent_to_the_vm(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    diagnosis = gridrange.doctor()
    assert diagnosis.default is None
    assert all("vagrant up" in finding.fix for finding in diagnosis.findings)


def test_kernel_without_netem(warp, tmp_path):
    tc = over(shutil.which("tc", path=tool_path()), "#!/bin/sh\nexit 2\n", tmp_path)
    assert any("no delay or loss" in note for note in Machine(tc).diagnose()["notes"])


@x86_only
def test_wsl_1(tmp_path):
    release = over("/proc/sys/kernel/osrelease", "4.4.0-19041-Microsoft\n", tmp_path)
    found = Machine(release, forbidding(UNSHARE)).diagnose()
    assert found["host", "wired"]["fix"].startswith("wsl --set-version")
