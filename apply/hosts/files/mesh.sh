#!/bin/bash
# Keeps this machine in the mesh. It is run, and then configured again when machines come and go.
set -euo pipefail
device=windvane-mesh key=/var/lib/windvane-node/mesh.key given=/run/windvane-mesh/peers
{
  read -r address port mtu relays
  mapfile -t peers
} </etc/windvane-node/mesh.conf

configure() {
  local peer public routes endpoint settings=(listen-port "$port" private-key "$key")
  local -A wanted has
  for public in $(wg show $device peers); do has[$public]=1; done
  for peer in "${peers[@]}"; do
    read -r public routes endpoint <<<"$peer"
    wanted[$public]=1
    # The keepalive holds a NAT open, also one that nobody has told Windvane of.
    settings+=(peer "$public" allowed-ips "$routes" persistent-keepalive 25)
    # Where a peer's packets come from is better known than what it was given, so that is not set twice.
    if [[ -n $endpoint ]] && ! { [[ -n ${has[$public]-} ]] && grep --quiet --no-messages --fixed-strings --line-regexp "$public $endpoint" $given; }; then
      settings+=(endpoint "$endpoint")
    fi
  done
  for public in "${!has[@]}"; do
    [[ -n ${wanted[$public]-} ]] || wg set $device peer "$public" remove
  done
  ip link set $device mtu "$mtu" up
  ip address replace "$address" dev $device
  wg set $device "${settings[@]}"
  printf '%s\n' "${peers[@]}" | cut --delimiter ' ' --fields 1,3 >$given

  if [[ $relays == true ]]; then
    sysctl --quiet --write net.ipv4.conf.$device.forwarding=1
    local rule=(FORWARD --in-interface $device --out-interface $device --match comment --comment $device --jump ACCEPT)
    iptables --wait --check "${rule[@]}" 2>/dev/null || iptables --wait --append "${rule[@]}"
  fi
}

check() {
  [[ $(wg show $device public-key) == "$(wg pubkey <$key)" && $(<"/sys/class/net/$device/mtu") == "$mtu" && -n $(ip -oneline address show $device up to "${address%/*}") ]]
  [[ $(wg show $device peers | sort) == "$(printf '%s\n' "${peers[@]}" | cut --delimiter ' ' --fields 1 | sort)" ]]
}

run() {
  if [[ -d /sys/module/wireguard ]] || modprobe wireguard 2>/dev/null; then
    ip link show $device &>/dev/null || ip link add $device type wireguard
    sleep infinity &
  else
    wireguard-go --foreground $device &
    until wg show $device &>/dev/null; do kill -0 $! && sleep 0.1; done
  fi
  configure
  systemd-notify --ready
  wait $!
}

"$1"
