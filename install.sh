#!/usr/bin/env bash
# Installs gridrange from this checkout: Debian packages, a Python environment and the warp kernel.
# It is safe to run again, and does only what is missing.
set -euo pipefail
cd "$(dirname "$0")"
usage="usage: ./install.sh [--no-warp] [EXTRAS]

  EXTRAS          train, cluster, federated, all or dev, or several joined by commas
  --no-warp       do not build the warp kernel; runs then take real time
  GRIDRANGE_VENV  where the Python environment goes (default: .venv in the checkout)"

step() { printf '\n==> %s\n' "$*" >&2; }
fail() { echo "error: $*" >&2 && exit 1; }
as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    fail "there is no sudo; run this as root, and then try again: $*"
  fi
}

extras="" warp=yes
for argument; do
  case $argument in
  -h | --help) echo "$usage" && exit ;;
  --no-warp) warp="" ;;
  "") ;;
  *)
    [[ ,$argument =~ ^(,(train|cluster|federated|all|dev))+$ ]] || fail "no option or extra is named '$argument'"$'\n'"$usage"
    extras+=${extras:+,}$argument
    ;;
  esac
done
[[ $(uname -s) == Linux ]] || fail "the emulation needs Linux; use the VM: cd vagrant && vagrant up"
[[ $(uname -m) == x86_64 ]] || warp=""
venv=${GRIDRANGE_VENV:-$PWD/.venv}

packages=(python3-venv iproute2 nftables iw hostapd wpasupplicant mosquitto dnsmasq-base procps util-linux tzdata)
if [[ $warp ]]; then packages+=(gcc libc6-dev make flex bison bc libelf-dev xz-utils); fi
if [[ $extras =~ train|federated|all|dev ]]; then packages+=(libgomp1); fi
if [[ $extras =~ dev ]]; then packages+=(tshark mbpoll git chromium openssl); fi

if command -v apt-get >/dev/null; then
  missing=()
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  if ((${#missing[@]})); then
    step "Installing system packages: ${missing[*]}"
    as_root apt-get update -qq || echo "Some package lists are out of date; carrying on." >&2
    # A machine that has just booted may still be installing its own updates.
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 \
      install -y --no-install-recommends "${missing[@]}"
    # Each run starts a broker of its own, so the one that Debian has just started is not needed.
    if [[ " ${missing[*]} " == *" mosquitto "* ]] && command -v systemctl >/dev/null; then
      as_root systemctl disable mosquitto
      if [[ -d /run/systemd/system ]]; then as_root systemctl stop mosquitto; fi
    fi
  fi
else
  step "This system has no apt. Install its equivalents of: ${packages[*]}"
fi

if [[ ! -x $venv/bin/pip ]]; then
  for python in /usr/bin/python3 python3 python3.{13,12,11} ""; do
    [[ $python ]] || fail "gridrange needs Python 3.11 or newer on the PATH"
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then break; fi
  done
  "$python" -m venv "$venv"
fi
# The record holds a line for each set of extras installed from these files in this place.
record=$venv/installed inputs="$(cat pyproject.toml constraints.txt | sha256sum) $PWD"
if ! grep -qsxF "$inputs $extras" "$record"; then
  step "Installing the Python environment in $venv"
  grep -qsF "$inputs " "$record" || rm -f "$record"
  "$venv/bin/pip" install --constraint constraints.txt --editable ".${extras:+[$extras]}"
  echo "$inputs $extras" >>"$record"
fi
# The warp guest sees the checkout read-only, so it cannot cache bytecode for itself.
if [[ -w . ]]; then
  "$venv/bin/python" -m compileall -q attacks capture fusion_model gridrange powergrid testbed
fi

step "Compiling what is not cached yet (a few minutes, once)"
if [[ $warp ]]; then
  # The flow engine compiles on another core while the kernel's source comes and is unpacked.
  "$venv/bin/gridrange" setup --no-warp &>/dev/null &
  trap 'kill $!' EXIT
  "$venv/bin/gridrange" setup || echo "Carrying on without warp: runs will take real time." >&2
  wait && trap - EXIT
fi
"$venv/bin/gridrange" setup --no-warp
step "What works on this machine"
"$venv/bin/gridrange" doctor || echo "Commands that emulate nothing still work." >&2
