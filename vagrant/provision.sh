#!/usr/bin/env bash
# Runs in the VM as its ordinary user, any number of times. Arguments go to install.sh.
set -euo pipefail
# Outside the shared folder, which is slow and may hold the host's own environment.
export GRIDRANGE_VENV=$HOME/venv

put() { sudo install -D -m "$2" /dev/stdin "$1"; }

# On the first boot cloud-init may still be setting up apt. Its status is 2 after mere warnings.
if [[ -d /run/cloud-init ]]; then sudo cloud-init status --wait >/dev/null || true; fi

put /etc/modules-load.d/gridrange.conf 644 <<<mac80211_hwsim
# Each run makes its own radios, in its own namespace.
put /etc/modprobe.d/gridrange.conf 644 <<<"options mac80211_hwsim radios=0"
sudo modprobe mac80211_hwsim || echo "No virtual radios yet; the last step says why." >&2

put /etc/sudoers.d/gridrange 440 <<<'Defaults env_keep += "GRIDRANGE_VENV MININET_WIFI"'
put /etc/profile.d/gridrange.sh 644 <<END
export GRIDRANGE_VENV=$GRIDRANGE_VENV
if [ -d /opt/mininet-wifi/mn_wifi ]; then export MININET_WIFI=/opt/mininet-wifi; fi
if [ "\$PWD" = "$HOME" ]; then cd /vagrant; fi
END
sudo ln -sf "$GRIDRANGE_VENV/bin/gridrange" /usr/local/bin/gridrange
# shellcheck source=/dev/null
source /etc/profile.d/gridrange.sh

# virtiofs shows the host's owners, and the host's user may have another number than this one.
sudo install -d -o "$(stat -c %u /vagrant)" /vagrant/runs
[[ -w /vagrant/runs ]] || sudo chmod 1777 /vagrant/runs

/vagrant/install.sh "$@"
