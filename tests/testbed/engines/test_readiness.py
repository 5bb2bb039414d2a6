import sys

import pytest

from capture.errors import UserError
from testbed.engines import checks
from testbed.engines.checks import Obstacle
from testbed.engines.readiness import Readiness

MODULE = "lib/modules/6.1.0-9-amd64/kernel/drivers/net/wireless/mac80211_hwsim.ko.xz"


@pytest.mark.parametrize(
    ("release", "files", "fix"),
    [
        ("6.1.0-9-amd64", ["sys/module/mac80211_hwsim/uevent"], None),
        ("6.1.0-9-amd64", [MODULE], "sudo modprobe mac80211_hwsim radios=0"),
        ("6.1.0-9-amd64", [".dockerenv", "proc/modules"], "on its host, sudo modprobe"),
        ("6.1.0-9-cloud-arm64", [MODULE], "sudo apt-get install linux-image-arm64 "),
        ("6.12.43+deb13-cloud-amd64", [], "sudo apt-get install linux-image-amd64 "),
        ("6.8.0-1021-aws", [], "sudo apt-get install linux-modules-extra-6.8.0-1021-aws "),
        ("6.6.87.2-microsoft-standard-WSL2", [".dockerenv", "proc/modules"], "use --engine warp,"),
        ("6.15.0", [".dockerenv"], "use --engine warp, or boot a kernel"),
    ],
)
def test_each_kind_of_kernel_gets_its_own_fix(tmp_path, release, files, fix):
    for name in ("proc/sys/kernel/osrelease", *files):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{release}\n")
    obstacle = checks.no_radios(tmp_path)
    assert obstacle is None if fix is None else obstacle.fix.startswith(fix)


def test_an_environment_under_run_is_named(monkeypatch):
    monkeypatch.setattr(sys, "prefix", "/run/media/stick/venv")
    assert checks.no_namespaces().fix == "move it out of /run"


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """A `Readiness` for which only the named checks fail, with this version of Mininet-WiFi."""

    def make(*failing, version="2.7"):
        for name in (
            "not_linux", "missing_programs", "no_namespaces", "unsuitable_for_warp", "no_guest",
            "no_links", "confined_broker", "no_radios",
        ):  # fmt: skip
            found = Obstacle(name, "mend it") if name in failing else None
            monkeypatch.setattr(checks, name, lambda *_, found=found: found)
        if version:
            (tmp_path / "mn_wifi").mkdir()
            (tmp_path / "mn_wifi/net.py").write_text(f'VERSION = "{version}"\n')
        monkeypatch.setenv("MININET_WIFI", str(tmp_path))
        return Readiness()

    return make


@pytest.mark.parametrize(
    ("failing", "version", "expected", "reasons"),
    [
        ((), "2.7", ("warp", "mininet-wifi"), []),
        ((), None, ("warp", "hwsim"), ["has no mn_wifi/net.py"]),
        ((), "2.6", ("warp", "hwsim"), ["is untested"]),
        (("no_radios",), "2.7", ("warp", "mininet-wifi"), []),
        (("no_guest",), "2.7", ("host", "mininet-wifi"), ["no_guest"]),
        (("no_guest", "no_radios"), "2.7", ("host", "wired"), ["no_guest", "no_radios"]),
    ],
)
def test_auto_takes_the_first_that_works_and_says_why(machine, failing, version, expected, reasons):
    choice = machine(*failing, version=version).choose("auto", "auto")
    assert (choice.engine, choice.network) == expected
    assert all(reason in remark for reason, remark in zip(reasons, choice.remarks, strict=True))


def test_an_untested_version_is_used_when_asked_for_with_a_remark(machine):
    choice = machine(version="2.6").choose("warp", "mininet-wifi")
    assert choice.network == "mininet-wifi"
    assert "2.6" in choice.remarks[0]


@pytest.mark.parametrize(
    ("engine", "network", "needs_radio", "message"),
    [
        ("warp", "auto", False, "^cannot use the warp engine: no_guest. Fix: mend it$"),
        ("host", "hwsim", False, "^cannot use hwsim on the host engine: no_radios. Fix: mend it$"),
        ("auto", "auto", True, "(?s)no_guest.*no_radios.*attacks the radio link"),
        ("host", "wired", True, "attacks the radio link"),
        ("wrap", "auto", False, "no engine is named 'wrap'.*warp"),
    ],
)
def test_a_choice_that_cannot_be_met_is_an_error(machine, engine, network, needs_radio, message):
    with pytest.raises(UserError, match=message):
        machine("no_guest", "no_radios").choose(engine, network, needs_radio=needs_radio)
