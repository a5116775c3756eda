# PID 1 of a host, in new namespaces, until it becomes systemd. It runs in the folder of the host's disk.
# The host shares the machine's kernel: what is mounted here is what keeps the machine unchanged.

mount_disk() {
  # A volatile overlay skips every sync. It leaves a mark in work/ that would refuse the next mount.
  rm -rf work
  mkdir -p upper work root containerd kubelet
  mount -t overlay -o "lowerdir=$LOWER,upperdir=$PWD/upper,workdir=$PWD/work,volatile" overlay root
  # Overlays do not nest, and kubelet wants a real file system to measure.
  for name in containerd kubelet; do
    mkdir -p "root/var/lib/$name"
    mount --bind "$name" "root/var/lib/$name"
  done
}

first_boot() {
  tr -d - </proc/sys/kernel/random/uuid >root/etc/machine-id
  echo "$NAME" >root/etc/hostname
  printf '127.0.0.1 localhost\n::1 localhost\n127.0.1.1 %s\n' "$NAME" >root/etc/hosts
  # Nothing answers there, but CoreDNS refuses to start with no upstream, or one on loopback.
  echo "nameserver $GATEWAY" >root/etc/resolv.conf
  echo "deb [trusted=yes] $APT ./" >root/etc/apt/sources.list
  for key in ed25519:256 ecdsa:256 rsa:2048; do
    chroot root ssh-keygen -q -N '' -C '' -t "${key%:*}" -b "${key#*:}" -f "/etc/ssh/ssh_host_${key%:*}_key"
  done
  for home in $HOMES; do
    home=root$home
    install -d -m 700 "$home/.ssh"
    echo "$AUTHORIZED_KEY" >"$home/.ssh/authorized_keys"
    chown -R --reference="$home" "$home/.ssh"
  done
}

mount_dev() {
  mount -t tmpfs -o mode=755,nosuid dev root/dev
  mkdir root/dev/{net,pts,shm}
  for device in null:1:3 zero:1:5 full:1:7 random:1:8 urandom:1:9 tty:5:0 net/tun:10:200 kmsg:1:3; do
    IFS=: read -r name major minor <<<"$device"
    mknod -m 666 "root/dev/$name" c "$major" "$minor"
  done
  mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts root/dev/pts
  ln -s pts/ptmx root/dev/ptmx
  mount -t tmpfs -o mode=1777,nosuid,nodev shm root/dev/shm
}

# pretend FILE CONTENT puts an ordinary file over one in /proc.
pretend() {
  printf '%s\n' "$2" >"proc/${1//\//.}"
  mount --bind "proc/${1//\//.}" "root/proc/$1"
}

mount_proc() {
  mkdir -p proc
  mount -t proc proc root/proc
  mount --bind root/proc/sys root/proc/sys
  mount --bind root/proc/sys/net root/proc/sys/net
  mount -o remount,bind,ro root/proc/sys
  [[ ! -e root/proc/sysrq-trigger ]] || pretend sysrq-trigger ''
  [[ ! -e root/proc/swaps ]] || pretend swaps $'Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority'
  # rsyslog would spin on an ordinary file here, so this one cannot be opened.
  mount --bind -o nodev /dev/null root/proc/kmsg
  pretend cmdline ''
  pretend sys/kernel/random/boot_id "$(</proc/sys/kernel/random/uuid)"
  # kubelet sets these if they differ.
  pretend sys/vm/overcommit_memory 1
  pretend sys/vm/panic_on_oom 0
  pretend sys/kernel/panic 10
  pretend sys/kernel/panic_on_oops 1
  pretend sys/kernel/keys/root_maxkeys 1000000
  pretend sys/kernel/keys/root_maxbytes 25000000
}

mount_sys() {
  mount -t sysfs -o ro sysfs root/sys
  mount -t tmpfs -o mode=755 cgroups root/sys/fs/cgroup
  # Binding the host's own folders cannot change the options of the machine's hierarchies.
  for dir in $own_cgroups; do
    IFS=/ read -r _ _ _ _ name _ <<<"$dir"
    mkdir "root/sys/fs/cgroup/$name"
    mount --bind "$dir" "root/sys/fs/cgroup/$name"
    [[ $name != *,* ]] || for alias in ${name//,/ }; do ln -s "$name" "root/sys/fs/cgroup/$alias"; done
  done
  # Else systemd would mount the controllers that the machine has left alone.
  mount -o remount,ro root/sys/fs/cgroup
}

join_network() {
  # The line comes once eth0 is in this namespace.
  read -r
  echo 0 >/proc/sys/net/ipv4/ip_forward
  ip link set lo up
  ip address add "$ADDRESS/24" dev eth0
  ip link set eth0 up
  ip route add default via "$GATEWAY"
}

umask 022
own_cgroups=$(cgroups "$CGROUP")
enter_cgroups "$CGROUP"
mount --make-rprivate /
mount_disk
[[ -e root/etc/machine-id ]] || first_boot
mount_dev
mount_proc
mount_sys
join_network
echo "$NAME" >/proc/sys/kernel/hostname

cd root
pivot_root . mnt
cd /
hash -r
umount --lazy /mnt
mount --make-rshared /
exec unshare --cgroup setpriv --bounding-set "$DROP" env -i container=lab /lib/systemd/systemd </dev/null
