#!/bin/sh
# Writes a tar archive of a Debian 12 machine with the stock kernel and systemd to the given path.
set -eu

system=linux-image-amd64,systemd-sysv,libpam-systemd,dbus,login,udev,procps,python3
libraries=libarchive13,libcbor0.8,libcurl4,libjansson4,libmnl0,libseccomp2,libsqlite3-0,libyaml-0-2
for_hutch=btrfs-progs,ca-certificates,dbus-user-session,mmdebstrap,uidmap,xz-utils

# The hooks' $1 is the new root, and is theirs to expand.
# shellcheck disable=SC2016
mmdebstrap --mode=root --variant=apt --format=tar \
    --include="$system,$libraries,$for_hutch" \
    --aptopt='Acquire::Retries "3"' \
    --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --setup-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
    --setup-hook='printf "MODULES=list\nFSTYPE=ext4\n" >"$1/etc/initramfs-tools/conf.d/small"' \
    --customize-hook='printf "virtio_pci\nvirtio_blk\next4\n" >"$1/etc/initramfs-tools/modules"' \
    --customize-hook='chroot "$1" update-initramfs -u' \
    --customize-hook='echo root:root | chroot "$1" chpasswd' \
    --customize-hook='chroot "$1" useradd --system --shell /usr/sbin/nologin hutch' \
    --customize-hook='echo debian >"$1/etc/hostname"' \
    bookworm "$1" </dev/null
