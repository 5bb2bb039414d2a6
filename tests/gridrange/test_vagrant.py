"""The Vagrantfile under real Vagrant, as far as the boot. vagrant/proof/prove.sh boots it."""

import hashlib
import http.server
import io
import json
import os
import random
import shutil
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.skipif(not shutil.which("vagrant"), reason="Vagrant is not installed")
packs = pytest.mark.skipif(not shutil.which("qemu-img"), reason="qemu-img is not installed")

PACKED = "stopping before the boot"
STOPPING_SHORT = f"""
load "{Path(__file__).parents[2]}/vagrant/Vagrantfile"
Vagrant.configure("2") do |config|
  config.trigger.before(:up) {{ |trigger| trigger.ruby {{ STDERR.puts "{PACKED}"; exit! }} }}
end
"""
FOLDER = "/trixie/latest"
IMAGE = f"{FOLDER}/debian-13-generic-amd64.tar.xz"


def disk(seed=1):
    return bytes(510) + b"\x55\xaa" + random.Random(seed).randbytes(2**18 - 512)


def archive(content):
    packed, member = io.BytesIO(), tarfile.TarInfo("disk.raw")
    member.size = len(content)
    with tarfile.open(fileobj=packed, mode="w:xz", preset=0) as tar:
        tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def listing(name, content):
    return f"{'0' * 128}  {name}.torrent\n{hashlib.sha512(content).hexdigest()}  {name}\n".encode()


class Site(http.server.BaseHTTPRequestHandler):
    """Serves the server's `files` from any offset, and of an image at most `limit` bytes."""

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        self.server.asked.append((self.path, start))
        if (content := self.server.files.get(self.path)) is None:
            self.send_error(404)
            return
        self.send_response(206 if start else 200)
        self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        self.wfile.write(content[start:][: self.server.limit])


@pytest.fixture
def site():
    def publish(content, path=IMAGE):
        image = archive(content)
        server.files = {path: image, f"{FOLDER}/SHA512SUMS": listing(Path(path).name, image)}

    with http.server.HTTPServer(("127.0.0.1", 0), Site) as server:
        server.publish, server.asked, server.limit = publish, [], None
        publish(disk())
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def vagrant(site, tmp_path):
    # Vagrant asks VirtualBox only for its version before it checks the settings.
    (tmp_path / "VBoxManage").write_text("#!/bin/sh\necho 7.0.20r1\n")
    (tmp_path / "VBoxManage").chmod(0o755)
    (tmp_path / "mn_wifi").mkdir()
    (tmp_path / "mn_wifi/net.py").touch()
    (tmp_path / "Vagrantfile").write_text(STOPPING_SHORT)
    (tmp_path / "provision.sh").touch()

    def call(command, provider="libvirt", processor="x86_64", **settings):
        (tmp_path / "cpu.rb").write_text(f'RbConfig::CONFIG["host_cpu"] = "{processor}"')
        environment = os.environ | {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "RUBYOPT": f"-r{tmp_path}/cpu.rb",
            "GRIDRANGE_BOX": "",
            "GRIDRANGE_IMAGE": "",
            "GRIDRANGE_IMAGE_SITE": f"http://127.0.0.1:{site.server_port}",
            "LIBVIRT_DEFAULT_URI": "test:///default",  # an in-process mock, not the real daemon
            "MININET_WIFI": str(tmp_path),
            "VAGRANT_CHECKPOINT_DISABLE": "1",
            "VAGRANT_CWD": str(tmp_path),
            "VAGRANT_DEFAULT_PROVIDER": provider,
            "VAGRANT_HOME": str(tmp_path / "my home"),
        }
        environment |= {name: str(value) for name, value in settings.items()}
        done = subprocess.run(["vagrant", command], env=environment, capture_output=True, text=True)
        if "could not be found, but was requested" in done.stderr:
            pytest.skip(f"Vagrant has no {provider} plugin")
        assert ".rb:" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    return call


@pytest.fixture
def boxes(tmp_path):
    """Gives the content of each packed box's disk."""

    def read(name="box.img"):
        contents = []
        for file in sorted(tmp_path.glob(f"my home/boxes/**/{name}")):
            subprocess.run(["qemu-img", "convert", "-fqcow2", file, tmp_path / "out"], check=True)
            contents.append((tmp_path / "out").read_bytes())
        return contents

    return read


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
@pytest.mark.parametrize("provider", ["libvirt", "virtualbox"])
def test_the_vagrantfile_is_valid_and_fetches_nothing_to_say_so(vagrant, site, provider, processor):
    assert "validated successfully" in vagrant("validate", provider, processor)
    assert not site.asked


def test_a_wrong_mininet_wifi_is_refused_before_booting(vagrant, tmp_path):
    assert "which has no mn_wifi/net.py" in vagrant("validate", MININET_WIFI=tmp_path / "absent")


@packs
def test_a_cut_download_resumes_and_is_packed_once(vagrant, site, boxes, tmp_path):
    site.limit = 100_000
    assert "The first 100000 bytes are kept: run `vagrant up` to resume" in vagrant("up")
    assert not boxes()
    site.limit = None
    assert PACKED in vagrant("up")
    assert site.asked[-1] == (IMAGE, 100_000)
    site.asked.clear()
    assert PACKED in vagrant("up")
    assert (boxes(), site.asked) == ([disk()], [])
    assert not [*(tmp_path / "my home/tmp/gridrange").iterdir()]

    (metadata,) = tmp_path.glob("my home/boxes/**/metadata.json")
    assert json.loads(metadata.read_text())["disks"] == [{"path": "box.img"}, {"path": "seed.img"}]
    (seed,) = boxes("seed.img")
    assert seed[0x8028:0x8048].strip().lower() == b"cidata"
    user_data = subprocess.check_output(["bsdtar", "-xOf", "-", "user-data"], input=seed)
    assert user_data.startswith(b"#cloud-config\n")
    assert [user["name"] for user in yaml.safe_load(user_data)["users"]] == ["vagrant"]


@packs
def test_half_of_one_release_is_not_joined_to_the_next(vagrant, site, boxes):
    arm = IMAGE.replace("amd64", "arm64")
    site.publish(disk(1), arm)
    site.limit = 100_000
    vagrant("up", processor="aarch64")
    site.publish(disk(2), arm)
    site.limit = None
    assert PACKED in vagrant("up", processor="aarch64")
    assert boxes() == [disk(2)]


def test_a_wrong_or_missing_checksum_stops_everything(vagrant, site, boxes, tmp_path):
    site.files[IMAGE] = archive(disk(2))
    assert "does not match its checksum in SHA512SUMS, so it was deleted" in vagrant("up")
    assert not [*tmp_path.glob("my home/tmp/**/*.xz")]
    site.files[f"{FOLDER}/SHA512SUMS"] = b"<html>Sign in to use this network</html>"
    assert "SHA512SUMS does not list debian-13-generic-amd64.tar.xz" in vagrant("up")
    site.files = {}
    assert "SHA512SUMS: The requested URL returned error: 404" in vagrant("up")
    assert not boxes()


@packs
def test_a_local_image_is_only_read_and_is_packed_again_if_replaced(vagrant, site, boxes, tmp_path):
    image = tmp_path / "my image"
    image.write_bytes(disk(1))
    os.utime(image, (1, 1))
    assert "is used unchecked" in vagrant("up", GRIDRANGE_IMAGE=image)
    (tmp_path / "other").write_bytes(disk(2))
    subprocess.run(["qemu-img", "convert", "-cOqcow2", tmp_path / "other", image], check=True)
    sums = listing(image.name, image.read_bytes())
    (tmp_path / "SHA512SUMS").write_bytes(sums.replace(b"\n", b"\r\n"))
    assert "unchecked" not in vagrant("up", GRIDRANGE_IMAGE=image)
    assert (boxes(), site.asked) == ([disk(1), disk(2)], [])
    assert listing(image.name, image.read_bytes()) == sums
    image.write_bytes(disk(3))
    assert "does not match its checksum" in vagrant("up", GRIDRANGE_IMAGE=image)


def test_what_is_not_an_image_is_refused(vagrant, tmp_path):
    assert "which is not a file" in vagrant("up", GRIDRANGE_IMAGE=tmp_path / "absent")
    assert "Cannot get a disk from" in vagrant("up", GRIDRANGE_IMAGE=tmp_path / "Vagrantfile")


def test_the_users_box_needs_no_image(vagrant, site, boxes):
    assert PACKED in vagrant("up", GRIDRANGE_BOX="mine")
    assert (boxes(), site.asked) == ([], [])
