#!/usr/bin/env bash
# Builds WORK/proof.box from this machine's Debian mirror, around the checkout in WORK/checkout.
#
# The proof's VM has no way out and an emulated processor, so install.sh first runs here, in a
# chroot at full speed. Provisioning then runs it again in the VM. Needs a private mount namespace.
set -euo pipefail
work=$1 root=$1/root here=$(dirname "$(realpath "$0")")
inside() { chroot "$root" "$@"; }

if [[ ! -d $root ]]; then
  rm -rf "$root.partial"
  # NetworkManager runs the VM's network, so that the proof shows it leaving the radios alone.
  packages=linux-image-amd64,systemd-sysv,udev,dbus,network-manager,openssh-server,sudo,kmod
  mmdebstrap --variant=apt --include="$packages,ca-certificates,zstd" --dpkgopt=force-unsafe-io \
    bookworm "$root.partial"
  mv "$root.partial" "$root"
fi

inside id vagrant >/dev/null 2>&1 || inside useradd --create-home --shell /bin/bash vagrant
echo "vagrant ALL=(ALL) NOPASSWD: ALL" >"$root/etc/sudoers.d/vagrant"
[[ -f $work/key ]] || ssh-keygen -q -t ed25519 -N "" -f "$work/key"
install -D -m 644 "$work/key.pub" "$root/home/vagrant/.ssh/authorized_keys"
echo gridrange >"$root/etc/hostname"
printf '127.0.0.1 localhost gridrange %s\n' "$(hostname)" >"$root/etc/hosts"
# Code compiled for this machine's processor would not be reused on the emulated one.
echo NUMBA_CPU_NAME=generic >"$root/etc/environment"
printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d"

mkdir -p "$root/vagrant"
# The chroot reaches the mirrors as this machine does.
borrowed=(/dev /proc /etc/hosts /etc/resolv.conf /etc/ssl/certs)
for path in "${borrowed[@]}"; do mount --bind "$path" "$root$path"; done
mount --bind "$work/checkout" "$root/vagrant"
chown -R "$(inside id -u vagrant)" "$work/checkout"
# Its closing doctor finds nothing that works, because a chroot may make no user namespace.
inside setpriv --reuid vagrant --regid vagrant --init-groups --reset-env \
  env GRIDRANGE_VENV=/home/vagrant/venv NUMBA_CPU_NAME=generic PIP_NO_CACHE_DIR=1 \
  PIP_CERT=/etc/ssl/certs/ca-certificates.crt /vagrant/install.sh --no-warp
for path in "${borrowed[@]}" /vagrant; do umount "$root$path"; done
inside apt-get clean

mkdir -p "$work/box"
cd "$work/box"
cp "$root/vmlinuz" "$root/initrd.img" "$work"
rm -f disk.raw
mkfs.ext4 -q -E lazy_itable_init=0 -d "$root" disk.raw 4G
qemu-img convert -O qcow2 disk.raw box.img
echo '{"provider": "libvirt", "format": "qcow2", "virtual_size": 4}' >metadata.json
tar -cf "$work/proof.box" box.img metadata.json -C "$here" Vagrantfile
rm -r "$work/box"
