# Started by root, sshd wants an account and an empty folder to drop its
# privileges to. This runs in a mount namespace of its own, and makes both there.
set -e
mount -t tmpfs -o mode=755 none /run
mkdir /run/sshd
if [ ! -d /var/empty ]; then
  mount -t tmpfs -o mode=755 none /var
  mkdir /var/empty
fi
{ cat /etc/passwd; echo 'sshd:x:65534:65534::/var/empty:/bin/false'; } >/run/passwd
mount --bind /run/passwd /etc/passwd
exec "$@"
