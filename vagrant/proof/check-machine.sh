#!/usr/bin/env bash
# Runs in the proof's VM, as root, after the scenarios.
set -euo pipefail
fail() { echo "error: $*" >&2 && exit 1; }

log=$(journalctl --boot --unit NetworkManager --no-pager)
systemctl is-active --quiet NetworkManager || fail "NetworkManager is not running"
grep -q "new Ethernet device" <<<"$log" || fail "NetworkManager's log names no device at all"
! grep "new 802.11" <<<"$log" || fail "NetworkManager saw a radio"
! grep debugfs /proc/filesystems || fail "this kernel was meant to have no debugfs"
! compgen -G '/sys/class/mac80211_hwsim/*' || fail "radios were left behind"
for daemon in hostapd mosquitto dnsmasq; do
  ! pgrep -ax "$daemon" || fail "$daemon was left behind"
done
