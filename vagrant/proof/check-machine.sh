#!/usr/bin/env bash
# Runs in the proof's VM, as root, after the scenarios.
set -euo pipefail
fail() { echo "error: $*" >&2 && exit 1; }

cloud-init status --long || fail "cloud-init had errors or warnings"
[[ $(cloud-id) == nocloud ]] || fail "cloud-init did not use the box's own volume"
(($(findmnt --noheadings --bytes --output SIZE /) > 19 * 10 ** 9)) || fail "the disk has not grown"
! grep "insecure public key" ~vagrant/.ssh/authorized_keys || fail "Vagrant's public key still works"
! grep debugfs /proc/filesystems || fail "this kernel was meant to have no debugfs"
! compgen -G '/sys/class/mac80211_hwsim/*' || fail "radios were left behind"
for daemon in hostapd mosquitto dnsmasq; do
  ! pgrep -ax "$daemon" || fail "$daemon was left behind"
done
