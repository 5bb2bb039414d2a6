#!/usr/bin/env bash
# Installs gridrange from this checkout: Debian packages, a Python environment and the warp kernel.
# It is safe to run again, and does only what is missing.
#
#   ./install.sh [EXTRAS]     EXTRAS is train, cluster, all or dev, or several joined by commas
set -euo pipefail
cd "$(dirname "$0")"
extras=${1:-}
venv=${GRIDRANGE_VENV:-$PWD/.venv}

packages=(python3-venv iproute2 iw hostapd wpasupplicant mosquitto dnsmasq-base procps util-linux)
if [[ $(uname -m) == x86_64 ]]; then packages+=(gcc libc6-dev make flex bison bc libelf-dev xz-utils); fi
if [[ $extras =~ train|all|dev ]]; then packages+=(libgomp1); fi
if [[ $extras =~ dev ]]; then packages+=(tshark git); fi

step() { printf '\n==> %s\n' "$*" >&2; }
as_root() { if ((EUID)); then sudo "$@"; else "$@"; fi; }

if command -v apt-get >/dev/null; then
  missing=()
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  if ((${#missing[@]})); then
    step "Installing system packages: ${missing[*]}"
    as_root apt-get update -qq || echo "Some package lists are out of date; carrying on." >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
    # Each run starts a broker of its own, so the one that Debian has just started is not needed.
    if [[ " ${missing[*]} " == *" mosquitto "* && -d /run/systemd/system ]]; then
      as_root systemctl disable --now mosquitto
    fi
  fi
else
  step "This system has no apt. Install its equivalents of: ${packages[*]}"
fi

step "Installing the Python environment in $venv"
python=/usr/bin/python3
[[ -x $python ]] && "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || python=python3
[[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
wanted="$(cat pyproject.toml constraints.txt | sha256sum) $PWD $extras"
if ! grep -qsxF "$wanted" "$venv/installed"; then
  "$venv/bin/pip" install --constraint constraints.txt --editable ".${extras:+[$extras]}"
  echo "$wanted" >>"$venv/installed"
fi
# The warp guest sees the checkout read-only, so it cannot cache bytecode for itself.
"$venv/bin/python" -m compileall -q attacks capture fusion_model gridrange powergrid testbed

step "Preparing the flow engine and the warp kernel (a few minutes, once)"
"$venv/bin/gridrange" setup || echo "Carrying on without warp: runs will take real time." >&2
