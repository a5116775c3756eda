made=(/etc/cni/net.d/10-windvane.conflist)

up() {
  own "${made[@]}"
  start windvane-pod-network
  holds ip link show windvane
  holds nft list table ip windvane_pods
  holds bash -c 'iptables --wait --list-rules FORWARD | grep "comment windvane "'
}

down() {
  stop windvane-pod-network
  ip link delete windvane 2>/dev/null || true
  ip link delete cni0 2>/dev/null || true
  nft delete table ip windvane_pods 2>/dev/null || true
  stop_letting_through windvane
  drop_files
}
