#!/usr/bin/env bash
# Serves a stand-in for Debian's image on loopback, and has the project's Vagrantfile fetch, check,
# pack, boot and provision it. Then runs `mitm` and builds a dataset in the VM, checks the results
# from the host, and destroys the VM. docs/vm.md says what it needs.
#
#   sudo MININET_WIFI=CHECKOUT vagrant/proof/prove.sh WORK [--hold]
#
# WORK keeps the image's files for the next time, and the runs. --hold opens a shell before the end.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
fail() { echo "error: $*" >&2 && exit 1; }
step() { printf '\n==> [%d s] %s\n' "$SECONDS" "$*" >&2; }

(($#)) || fail "usage: sudo MININET_WIFI=CHECKOUT $0 WORK [--hold]"
((EUID == 0)) || fail "the proof needs root, for mmdebstrap and libvirtd"
[[ -f ${MININET_WIFI:-}/mn_wifi/net.py ]] || fail "MININET_WIFI must name a checkout of Mininet-WiFi"
for tool in vagrant libvirtd qemu-system-x86_64 qemu-img mmdebstrap iptables dnsmasq rsync sfdisk mkfs.vfat; do
  command -v "$tool" >/dev/null || fail "cannot find $tool; docs/vm.md lists the packages"
done
python=${GRIDRANGE_VENV:-$here/../../.venv}/bin/python
[[ -x $python ]] || fail "the results are checked with gridrange itself, so run ./install.sh first"
warp_kernel=$("$python" -c 'from testbed.engines.kernel import cached_kernel; print(cached_kernel())')
[[ -f $warp_kernel ]] || fail "the VM gets this machine's warp kernel, so run gridrange setup first"
MININET_WIFI=$(realpath "$MININET_WIFI")
work=$(realpath -m "$1")
export MININET_WIFI

if (($$ != 1)); then
  step "Building the stand-in image"
  mkdir -p "$work/checkout"
  [[ $work/ != "$(realpath "$here/../..")"/* ]] || fail "WORK must be outside the checkout"
  rsync -a --delete --exclude .git --exclude-from "$here/../../.gitignore" "$here/../../" "$work/checkout"
  rm -rf "$work/checkout/"{runs,vagrant/.vagrant}
  private=(setpriv --pdeathsig KILL unshare --mount --pid --fork --kill-child --mount-proc)
  "${private[@]}" "$here/build-image.sh" "$work" "$warp_kernel"
  # Start again where libvirtd cannot touch this machine's network, processes or own libvirt.
  exec "${private[@]}" --net "$0" "$@"
fi

step "Starting a private libvirtd"
rm -rf "$work/state"
mount -t tmpfs tmpfs /run
mount -t sysfs sysfs /sys
for folder in /etc/libvirt /var/{lib,log,cache}/libvirt; do
  mkdir -p "$work/state$folder"
  mount --bind "$work/state$folder" "$folder"
done
mkdir /var/lib/libvirt/images
ip link set lo up
cat >/etc/libvirt/qemu.conf <<END
user = "root"
group = "root"
security_driver = "none"
cgroup_controllers = []
namespaces = []
remember_owner = 0
stdio_handler = "file"
END
echo 'auth_unix_rw = "none"' >/etc/libvirt/libvirtd.conf
libvirtd --daemon
"$python" -m http.server --bind 127.0.0.1 --directory "$work/site" 8000 &

export VAGRANT_HOME=$work/state/vagrant VAGRANT_CHECKPOINT_DISABLE=1
export GRIDRANGE_IMAGE_SITE=http://127.0.0.1:8000 GRIDRANGE_CPUS=1 GRIDRANGE_INSTALL=""
unset GRIDRANGE_BOX GRIDRANGE_IMAGE
install -D -m 644 "$here/Vagrantfile" "$VAGRANT_HOME/Vagrantfile"
cd "$work/checkout/vagrant"
hold=${2:-}
finish() {
  if [[ $hold == --hold ]]; then bash || true; fi
  step "Destroying the VM"
  vagrant destroy --force
  rm -rf "$work/state/"{vagrant,var/lib}/*
}
trap finish EXIT

step "Fetching, packing, booting and provisioning"
vagrant up --provider libvirt
step "Booting again, which must need neither the site nor provisioning"
vagrant halt
GRIDRANGE_IMAGE_SITE=$GRIDRANGE_IMAGE_SITE/gone vagrant up

# Root shares the ordinary user's compiled flow engine, which is very slow to make here.
declare -A as=([vagrant]="" [root]="sudo NUMBA_CPU_NAME=generic XDG_CACHE_HOME=/home/vagrant/.cache")
for choice in ${PROOF_RUNS:-vagrant:warp:hwsim vagrant:host:mininet-wifi root:host:hwsim}; do
  IFS=: read -r user engine network <<<"$choice"
  run=runs/${choice//:/-}
  step "Running mitm as $user on the $engine engine and $network"
  vagrant ssh --no-tty -c "${as[$user]} testbed/run_scenario.py mitm --engine $engine \
    --network $network --size 16 --duration 60 --out $run" </dev/null | tee "$work/output"
  "$python" "$here/check_run.py" "../$run" "$engine" "$network" "$work/output"
done

step "Detecting from a pipe, which must repeat the last run's live alerts"
vagrant ssh --no-tty -c "cat $run/air.pcapng | gridrange detect $run/capture.pcapng - \
  --wiring $run -o runs/piped.jsonl" </dev/null
cmp "../$run/alerts.jsonl" ../runs/piped.jsonl

step "Building a small dataset"
vagrant ssh --no-tty -c "gridrange dataset vagrant/proof/campaign.yaml --engine host \
  --network hwsim --out runs/dataset" </dev/null
"$python" "$here/check_dataset.py" ../runs/dataset

step "Checking the VM's disk and cloud-init, and that the runs left nothing behind"
vagrant ssh --no-tty -c "sudo /vagrant/vagrant/proof/check-machine.sh" </dev/null
step "The proof passed"
