#!/usr/bin/env bash
# Builds a box, boots it with the project's Vagrantfile, runs `mitm` and builds a dataset on the
# VM's own virtual radios, checks the results from the host, and destroys the VM. docs/vm.md says
# what it needs.
#
#   sudo MININET_WIFI=CHECKOUT vagrant/proof/prove.sh WORK [--hold]
#
# WORK keeps the box's files for the next time, and the runs. --hold opens a shell before the end.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
fail() { echo "error: $*" >&2 && exit 1; }
step() { printf '\n==> [%d s] %s\n' "$SECONDS" "$*" >&2; }

(($#)) || fail "usage: sudo MININET_WIFI=CHECKOUT $0 WORK [--hold]"
((EUID == 0)) || fail "the proof needs root, for mmdebstrap and libvirtd"
[[ -f ${MININET_WIFI:-}/mn_wifi/net.py ]] || fail "MININET_WIFI must name a checkout of Mininet-WiFi"
for tool in vagrant libvirtd qemu-system-x86_64 qemu-img mmdebstrap iptables dnsmasq rsync; do
  command -v "$tool" >/dev/null || fail "cannot find $tool; docs/vm.md lists the packages"
done
python=${GRIDRANGE_VENV:-$here/../../.venv}/bin/python
[[ -x $python ]] || fail "the results are checked with gridrange itself, so run ./install.sh first"
MININET_WIFI=$(realpath "$MININET_WIFI")
PROOF_WORK=$(realpath -m "$1")
export MININET_WIFI PROOF_WORK

if (($$ != 1)); then
  step "Building the box"
  mkdir -p "$PROOF_WORK/checkout"
  [[ $PROOF_WORK/ != "$(realpath "$here/../..")"/* ]] || fail "WORK must be outside the checkout"
  rsync -a --delete --exclude .git --exclude-from "$here/../../.gitignore" "$here/../../" "$PROOF_WORK/checkout"
  rm -rf "$PROOF_WORK/checkout/"{runs,vagrant/.vagrant}
  private=(setpriv --pdeathsig KILL unshare --mount --pid --fork --kill-child --mount-proc)
  "${private[@]}" "$here/build-box.sh" "$PROOF_WORK"
  # Start again where libvirtd cannot touch this machine's network, processes or own libvirt.
  exec "${private[@]}" --net "$0" "$@"
fi

step "Starting a private libvirtd"
rm -rf "$PROOF_WORK/state"
mount -t tmpfs tmpfs /run
mount -t sysfs sysfs /sys
for folder in /etc/libvirt /var/{lib,log,cache}/libvirt; do
  mkdir -p "$PROOF_WORK/state$folder"
  mount --bind "$PROOF_WORK/state$folder" "$folder"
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

export VAGRANT_HOME=$PROOF_WORK/state/vagrant VAGRANT_CHECKPOINT_DISABLE=1
export GRIDRANGE_BOX=gridrange-proof GRIDRANGE_CPUS=1 GRIDRANGE_INSTALL=--no-warp
cd "$PROOF_WORK/checkout/vagrant"
hold=${2:-}
finish() {
  if [[ $hold == --hold ]]; then bash || true; fi
  step "Destroying the VM"
  vagrant destroy --force
  rm -rf "$PROOF_WORK/state/"{vagrant,var/lib}/*
}
trap finish EXIT

step "Booting and provisioning"
vagrant box add --name "$GRIDRANGE_BOX" "$PROOF_WORK/proof.box"
vagrant up --provider libvirt

# Root shares the ordinary user's compiled flow engine, which is very slow to make here.
declare -A as=([vagrant]="" [root]="sudo NUMBA_CPU_NAME=generic XDG_CACHE_HOME=/home/vagrant/.cache")
for pair in ${PROOF_RUNS:-vagrant:mininet-wifi root:hwsim}; do
  user=${pair%:*} network=${pair#*:} run=runs/${pair/:/-}
  step "Running mitm as $user on $network"
  vagrant ssh --no-tty -c "${as[$user]} testbed/run_scenario.py mitm --engine host \
    --network $network --size 16 --duration 60 --out $run" </dev/null | tee "$PROOF_WORK/output"
  "$python" "$here/check_run.py" "../$run" "$network" "$PROOF_WORK/output"
done

step "Detecting from a pipe, which must repeat the last run's live alerts"
vagrant ssh --no-tty -c "cat $run/air.pcapng | gridrange detect $run/capture.pcapng - \
  --wiring $run -o runs/piped.jsonl" </dev/null
cmp "../$run/alerts.jsonl" ../runs/piped.jsonl

step "Building a small dataset"
vagrant ssh --no-tty -c "gridrange dataset vagrant/proof/campaign.yaml --engine host \
  --network hwsim --out runs/dataset" </dev/null
"$python" "$here/check_dataset.py" ../runs/dataset

step "Checking that the runs left nothing behind, and that NetworkManager saw no radio"
vagrant ssh --no-tty -c "sudo /vagrant/vagrant/proof/check-machine.sh" </dev/null
step "The proof passed"
