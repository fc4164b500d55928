#!/bin/sh
# The first process of a node's namespaces: sandbox.sh BUSYBOX NODE_IP
# It keeps whatever the kubelet and containerd write away from the host, and all of them end when it does.
set -eu
busybox=$1 node_ip=$2

"$busybox" ip link set lo up
"$busybox" ip address add "$node_ip/32" dev lo

mount -n -t tmpfs none /run
mount -n -t tmpfs none /var/log

# An overlay lets mount points be made in /var/lib without hiding it: some CI runners keep their home there.
mkdir /run/upper /run/scratch
mount -n -t overlay -o lowerdir=/var/lib,upperdir=/run/upper,workdir=/run/scratch none /var/lib
for state in /var/lib/kubelet /var/lib/containerd /var/lib/cni; do
    mkdir -p "$state"
    mount -n -t tmpfs none "$state"
done
mount -n --make-rshared /var/lib/kubelet

# A cgroup would stay on the host after its container was killed, so nobody gets to make one.
for hierarchy in $(findmnt --noheadings --list --types cgroup,cgroup2 --output TARGET); do
    mount -n -o remount,bind,ro "$hierarchy"
done

# The kubelet insists on setting these, and no namespace covers them. It is given plain files to write to.
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    if [ -e "/proc/sys/$setting" ]; then
        copy=$(mktemp -p /run)
        cat "/proc/sys/$setting" >"$copy"
        mount -n --bind "$copy" "/proc/sys/$setting"
    fi
done

touch sandbox.ready
# With SIGCHLD ignored, the kernel reaps the orphans that this process inherits.
exec env --ignore-signal=CHLD sleep infinity
