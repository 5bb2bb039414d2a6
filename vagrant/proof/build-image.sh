#!/usr/bin/env bash
# Builds a stand-in for Debian's `generic` cloud image from Debian's packages, and lays it out under
# WORK/site as Debian's site does. It has the real one's partitions, boot loader, kernel, cloud-init
# and network set-up, and like it no user and no key. Needs a private mount namespace.
#
#   build-image.sh WORK WARP_KERNEL
#
# The proof's VM has no way out and an emulated processor. So install.sh is first rehearsed in a
# copy of the system, and the image gets what that downloaded and compiled, but not its packages.
set -euo pipefail
work=$1 warp_kernel=$2
base=$work/base rehearsal=$work/rehearsal root=$work/root disk=$work/disk.raw
image=debian-13-generic-amd64.tar.xz folder=$work/site/trixie/latest

if [[ ! -d $base ]]; then
  rm -rf "$base.partial"
  packages=(
    linux-image-amd64 grub-cloud-amd64 cloud-init cloud-guest-utils cloud-initramfs-growroot init udev
    netplan.io systemd-resolved libnss-resolve libnss-myhostname libpam-systemd dbus openssh-server
    sudo e2fsprogs dosfstools apparmor zstd ca-certificates linux-sysctl-defaults
  )
  mmdebstrap --variant=apt --include="${packages[*]}" --dpkgopt=force-unsafe-io trixie "$base.partial"
  mv "$base.partial" "$base"
fi

if [[ ! -d $rehearsal ]]; then
  rm -rf "$rehearsal.partial"
  cp -a "$base" "$rehearsal.partial"
  chroot "$rehearsal.partial" useradd --create-home --uid 1000 vagrant
  mv "$rehearsal.partial" "$rehearsal"
fi
echo "vagrant ALL=(ALL) NOPASSWD: ALL" >"$rehearsal/etc/sudoers.d/vagrant"
echo 'APT::Keep-Downloaded-Packages "true";' >"$rehearsal/etc/apt/apt.conf.d/keep"
printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$rehearsal/usr/sbin/policy-rc.d"
install -D "$warp_kernel" "$rehearsal/home/vagrant/.cache/gridrange/${warp_kernel##*/}"
chown -R 1000:1000 "$rehearsal/home/vagrant" "$work/checkout"
mkdir -p "$rehearsal/vagrant"
rm -f "$rehearsal/etc/resolv.conf"
touch "$rehearsal/etc/"{hosts,resolv.conf}
# The rehearsal reaches the mirrors as this machine does.
for path in /dev /proc /etc/hosts /etc/resolv.conf /etc/ssl/certs; do
  mount --bind "$path" "$rehearsal$path"
done
mount --bind "$work/checkout" "$rehearsal/vagrant"
# Its closing doctor finds nothing that works, because a chroot may make no user namespace.
chroot "$rehearsal" setpriv --reuid vagrant --regid vagrant --init-groups --reset-env \
  env GRIDRANGE_VENV=/home/vagrant/venv NUMBA_CPU_NAME=generic PIP_NO_CACHE_DIR=1 \
  GRIDRANGE_KERNEL_MIRROR= PIP_CERT=/etc/ssl/certs/ca-certificates.crt /vagrant/install.sh

rm -f "$disk"
truncate --size 3G "$disk"
sfdisk --quiet "$disk" <<END
label: gpt
disk14: start=2048, size=6144, type="BIOS boot"
disk15: start=8192, size=253952, type="EFI System"
disk1: start=262144, type="Linux root (x86-64)"
END
device=$(losetup --find --show --partscan "$disk")
trap 'losetup --detach "$device"' EXIT
[[ -e ${device}p1 ]] || partx --add "$device" # for a kernel that reads no partition table itself
mkfs.ext4 -q -d "$base" "${device}p1"
mkfs.vfat "${device}p15" >/dev/null
mount --mkdir "${device}p1" "$root"
(cd "$rehearsal" && cp -a --parents home/vagrant var/cache/apt/archives var/lib/apt/lists "$root")

partition() { echo "PARTUUID=$(sfdisk --part-uuid "$disk" "$1" | tr A-F a-f)"; }
mkdir -p "$root/boot/efi"
cat >"$root/etc/fstab" <<END
$(partition 1) / ext4 discard,x-systemd.growfs 0 1
$(partition 15) /boot/efi vfat umask=077 0 2
END
rm -f "$root/etc/ssh/ssh_host_"* "$root/var/lib/dbus/machine-id"
truncate --size 0 "$root/etc/"{machine-id,hostname}
chroot "$root" systemctl enable systemd-networkd systemd-resolved
# cloud-init may look at disks only, never for a cloud's metadata service.
echo "datasource_list: [NoCloud]" >"$root/etc/cloud/cloud.cfg.d/99_proof.cfg"
# Code compiled for this machine's processor would not be reused on the emulated one.
echo NUMBA_CPU_NAME=generic >"$root/etc/environment"
cat >"$root/etc/default/grub.d/proof.cfg" <<'END'
GRUB_TIMEOUT=0
GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX debugfs=off mitigations=off"
END
for path in /dev /proc /sys; do mount --bind "$path" "$root$path"; done
chroot "$root" grub-install --target i386-pc "$device"
chroot "$root" grub-mkconfig | sed "s|root=/dev/[^ ]*|root=$(partition 1)|" >"$root/boot/grub/grub.cfg"
umount --recursive "$root"

mkdir -p "$folder"
tar --create --sparse --directory "$work" disk.raw | xz -0 --threads 1 >"$folder/$image"
rm "$disk"
(cd "$folder" && sha512sum "$image" >SHA512SUMS)
