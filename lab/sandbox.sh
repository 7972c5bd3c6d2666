# Runs first inside the sandbox's new namespaces: sh sandbox.sh SCRATCH ADDRESS COMMAND...
set -eu
scratch=$1 address=$2
shift 2

# What the daemons write outside their own folders goes to the scratch folder instead.
mount -t tmpfs tmpfs /run
for folder in /var/lib /var/log /etc/docker; do
    [ -d "$folder" ] || continue
    mkdir -p "$scratch/root$folder"
    mount --bind "$scratch/root$folder" "$folder"
done
echo "nameserver 127.0.0.1" >"$scratch/resolv.conf"
mount --bind "$scratch/resolv.conf" /etc/resolv.conf

# Mounted anew, these show the sandbox's network and its cgroups as the root.
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
for controller in cpu cpuacct cpuset memory devices freezer blkio pids; do
    mkdir "/sys/fs/cgroup/$controller"
    mount -t cgroup -o "$controller" cgroup "/sys/fs/cgroup/$controller"
done
mkdir /sys/fs/cgroup/systemd
mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd

# No namespace covers these settings, and the kubelet rewrites them. It gets plain copies.
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    copy="$scratch/sysctl-${setting##*/}"
    cat "/proc/sys/$setting" >"$copy"
    mount --bind "$copy" "/proc/sys/$setting"
done

mount --make-rshared /

# One address that containers and pods can reach, and no default route.
ip link set lo up
ip link add lab0 type bridge
ip address add "$address/24" dev lab0
ip link set lab0 up

HERMES_TESTKIT_NETNS=$(readlink /proc/self/ns/net)
export HERMES_TESTKIT_NETNS HERMES_TESTKIT_SANDBOX="$HERMES_TESTKIT_NETNS"
exec "$@"
