up() {
  # The key is made here, and stays here.
  [[ -s $state/mesh.key ]] || { wg genkey | put "$state/mesh.key" 600 && sync "$state/mesh.key"; }
  if [[ ! -d /sys/module/wireguard ]] && ! modprobe wireguard 2>/dev/null && ! command -v wireguard-go >/dev/null; then
    apt update
    apt install --no-install-recommends --no-upgrade --no-remove wireguard-go
  fi
  start windvane-mesh
  holds systemctl is-active windvane-mesh
  holds bash /etc/windvane-node/mesh.sh check
}

down() {
  stop windvane-mesh
  ip link delete windvane-mesh 2>/dev/null || true
  stop_letting_through windvane-mesh
  rm -f "$state/mesh.key"
  drop_files
}
