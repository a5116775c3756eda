#!/bin/bash
# HAProxy forwards no UDP. This has the kernel do so, to the targets that pass HAProxy's checks.
set -euo pipefail
table='ip windvane_udp'

# healthy prints the port and the address of each target that is up.
healthy() {
  curl --fail --silent --max-time 2 --unix-socket /run/windvane-balancer/status 'http://balancer/targets;csv' |
    awk -F , '$1 ~ /^udp-/ && $2 != "BACKEND" && $18 ~ /^UP/ { print substr($1, 5), $2 }' |
    awk 'NR == FNR { if ($1 == "server") { sub(/:.*/, "", $3); address[$2] = $3 }; next } $2 in address { print $1, address[$2] }' /etc/windvane-node/balancer.cfg -
}

rules() {
  local port target sticky addresses i map flow
  echo "table $table; delete table $table; table $table"
  echo "add chain $table arriving { type nat hook prerouting priority dstnat; }"
  echo "add chain $table leaving { type nat hook postrouting priority srcnat; }"
  while read -r port target sticky; do
    mapfile -t addresses < <(awk -v port="$port" '$1 == port { print $2 }' <<<"$1")
    map='' flow='ip saddr . udp sport'
    [[ $sticky != true ]] || flow='ip saddr'
    for i in "${!addresses[@]}"; do map+="$i : ${addresses[i]}, "; done
    # With one seed, every load balancer makes the same choice.
    [[ -z $map ]] || echo "add rule $table arriving fib daddr type local udp dport $port dnat to jhash $flow mod ${#addresses[@]} seed 0x1 map { $map } : $target"
    echo "add rule $table leaving meta l4proto udp ct status dnat ct original proto-dst $port masquerade"
  done </etc/windvane-node/udp-balancer.ports
}

# forget ends the flows that lead elsewhere than to a healthy target, or they would for as long as their clients send.
forget() {
  local port target address source
  while read -r port target _; do
    conntrack --dump --proto udp --orig-port-dst "$port" 2>/dev/null |
      sed --quiet --regexp-extended 's/.* src=.* src=([0-9.]+) dst=[0-9.]+ sport=([0-9]+) .*/\1 \2/p' | sort --unique |
      while read -r address source; do
        if ! { [[ $source == "$target" ]] && grep --quiet --line-regexp --fixed-strings "$port $address" <<<"$1"; }; then
          conntrack --delete --proto udp --orig-port-dst "$port" --reply-src "$address" --reply-port-src "$source" &>/dev/null || true
        fi
      done
  done </etc/windvane-node/udp-balancer.ports
}

rule=(FORWARD --protocol udp --match conntrack --ctstate DNAT --match comment --comment windvane-udp --jump ACCEPT)
iptables --wait --check "${rule[@]}" 2>/dev/null || iptables --wait --append "${rule[@]}"
was=unknown
while :; do
  # While HAProxy does not answer, the last rules stay.
  if now=$(healthy) && [[ $now != "$was" ]]; then
    rules "$now" | nft --file -
    forget "$now"
    [[ $was != unknown ]] || systemd-notify --ready
    was=$now
  fi
  sleep 1
done
