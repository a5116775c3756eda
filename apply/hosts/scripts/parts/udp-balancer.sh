up() {
  sysctl --quiet --load /etc/sysctl.d/99-windvane-udp.conf
  start windvane-udp-balancer
  holds systemctl is-active windvane-udp-balancer
  holds nft list table ip windvane_udp
  holds grep --quiet 1 /proc/sys/net/ipv4/ip_forward
}

down() {
  stop windvane-udp-balancer
  nft delete table ip windvane_udp 2>/dev/null || true
  stop_letting_through windvane-udp
  drop_files
}
