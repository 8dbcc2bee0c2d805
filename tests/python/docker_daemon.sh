#!/bin/sh
# Runs as the first process's child in the namespaces of a test's Docker, whose directory is $1 and
# whose group is $2. It runs each line of its standard input. When that closes, all in here ends.
set -eu
home=$1 group=$2

# The daemon and containerd write to these, and look in /run for others of their kind.
mount -t tmpfs none /run
for tree in etc opt; do
    mkdir -p "$home/$tree/upper" "$home/$tree/work"
    mount -t overlay none -o "lowerdir=/$tree,upperdir=$home/$tree/upper,workdir=$home/$tree/work" /$tree
done
mount --bind -o ro /proc/sys/kernel /proc/sys/kernel
ip link set lo up

# Mounted afresh, each hierarchy has the test's own cgroup for its root.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    umount --lazy /sys/fs/cgroup
    mount -t cgroup2 none /sys/fs/cgroup
    mkdir /sys/fs/cgroup/daemon
    for pid in 1 $$; do
        echo "$pid" >/sys/fs/cgroup/daemon/cgroup.procs
    done
else
    hierarchies=$(awk '$3 ~ /^cgroup2?$/ { print $2, $3, $4 }' /proc/mounts)
    umount --lazy /sys/fs/cgroup
    mount -t tmpfs none /sys/fs/cgroup
    echo "$hierarchies" | while read -r path type options; do
        mkdir "$path"
        mount -t "$type" -o "$options" none "$path"
    done
fi

echo '{}' >"$home/daemon.json"

start() {
    dockerd --config-file "$home/daemon.json" --data-root "$home/data" --exec-root /run/exec \
        --pidfile "$home/pid" --host "unix://$home/socket/docker.sock" --group "$group" \
        --iptables=false --ip6tables=false --bridge=none --ip-forward=false --ip-masq=false \
        --storage-driver overlay2 --exec-opt native.cgroupdriver=cgroupfs \
        --add-runtime "runsc=$home/runsc" &
    daemon=$!
}

stop() {
    kill "$daemon"
    wait "$daemon" || true
}

while read -r line; do
    eval "$line" </dev/null
    touch "$home/done"
done
