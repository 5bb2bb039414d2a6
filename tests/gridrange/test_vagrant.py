"""Vagrant's own validation of the Vagrantfile. vagrant/proof/prove.sh is what boots it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("vagrant"), reason="Vagrant is not installed")


@pytest.fixture
def validate(tmp_path):
    # Vagrant asks VirtualBox only for its version before it checks the settings.
    (tmp_path / "VBoxManage").write_text("#!/bin/sh\necho 7.0.20r1\n")
    (tmp_path / "VBoxManage").chmod(0o755)
    (tmp_path / "mn_wifi").mkdir()
    (tmp_path / "mn_wifi/net.py").touch()

    def call(provider, processor="x86_64", mininet_wifi=tmp_path):
        (tmp_path / "cpu.rb").write_text(f'RbConfig::CONFIG["host_cpu"] = "{processor}"')
        environment = os.environ | {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "RUBYOPT": f"-r{tmp_path}/cpu.rb",
            "LIBVIRT_DEFAULT_URI": "test:///default",  # an in-process mock, not the real daemon
            "MININET_WIFI": str(mininet_wifi),
            "VAGRANT_CHECKPOINT_DISABLE": "1",
            "VAGRANT_CWD": str(Path(__file__).parents[2] / "vagrant"),
            "VAGRANT_DEFAULT_PROVIDER": provider,
            "VAGRANT_DOTFILE_PATH": str(tmp_path / "state"),
            "VAGRANT_HOME": str(tmp_path / "home"),
        }
        done = subprocess.run(["vagrant", "validate"], env=environment, capture_output=True)
        if b"could not be found, but was requested" in done.stderr:
            pytest.skip(f"Vagrant has no {provider} plugin")
        return (done.stdout + done.stderr).decode()

    return call


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
@pytest.mark.parametrize("provider", ["libvirt", "virtualbox"])
def test_the_vagrantfile_is_valid(validate, provider, processor):
    assert "validated successfully" in validate(provider, processor)


def test_a_wrong_mininet_wifi_is_refused_before_booting(validate, tmp_path):
    assert "which has no mn_wifi/net.py" in validate("virtualbox", mininet_wifi=tmp_path / "absent")
