#!/usr/bin/env bash
# Usage: enter.sh TREE TRIAL
#
# As pid 1 of new namespaces, makes TREE the root and runs TRIAL there as its ordinary user. chroot
# would not do, since no user namespace can be made within one.
set -eu
tree=$1 trial=$2

mount --bind "$tree" "$tree"
cd "$tree"
mount -t proc none proc
mount --rbind /sys sys
mount --rbind /dev dev
mount -t tmpfs none dev/shm
[[ ! -d /sys/kernel/security ]] || mount -t tmpfs none sys/kernel/security # no AppArmor to load into

# All servers on a kernel must claim their ranges of ids in one place.
mount -t tmpfs -o mode=755 none run
mkdir -p /run/hutch run/hutch run/lock
mount --bind /run/hutch run/hutch

pivot_root . mnt
hash -r
umount --lazy /mnt
hostname localhost

mapfile -t variables </etc/environment
env --default-signal --ignore-environment --chdir /home/user "${variables[@]}" \
    HOME=/home/user USER=user PATH=/usr/local/bin:/usr/bin:/bin \
    setpriv --reuid user --regid user --init-groups bash -euxo pipefail "$trial"
