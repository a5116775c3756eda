# A reload that fails, as on a port that is taken, leaves the former settings at work and says nothing.
is_current() {
  local sum
  sum=$(curl --fail --silent --max-time 2 --unix-socket /run/windvane-balancer/status http://balancer/settings) &&
    grep --quiet --fixed-strings "string $sum " /etc/windvane-node/balancer.cfg
}

up() {
  haproxy -c -q -f /etc/windvane-node/balancer.cfg
  start windvane-balancer
  await 15 is_current || unit_failed windvane-balancer
  holds systemctl is-active windvane-balancer
}

down() {
  stop windvane-balancer
  systemctl reset-failed windvane-balancer 2>/dev/null || true
  drop_files
}
