# Comes before every script. The script itself is the function body, which one of look,
# change and release runs. Any status but 0 and 70 is therefore the login's, or sudo's.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C DEBIAN_FRONTEND=noninteractive
# After any install, Ubuntu would restart each service whose libraries have been upgraded.
export NEEDRESTART_SUSPEND=1
umask 022
cd / || exit 70
# kubeadm would pass these on to the control plane.
unset http_proxy https_proxy no_proxy all_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY ALL_PROXY
# The daemon's own folders have other names, since it may run on one of the hosts.
state=/var/lib/windvane-node lock=/run/windvane.lock connection=${3-}

fail() {
  echo "$*" >&2
  exit 70
}

look() {
  if [[ -e $lock ]]; then
    flock --shared --wait 1800 "$lock" true || fail "an earlier script of Windvane's has been at work for 30 minutes. See who has $lock open"
  fi
  (body) </dev/null || exit 70
}

take_turn() {
  exec 9>>"$lock"
  flock --wait 1800 9 || fail "an earlier script of Windvane's has been at work for 30 minutes. See who has $lock open"
  found=()
  [[ ! -s $state/owner ]] || read -ra found <"$state/owner"
}

# The output goes to a file, so that the script runs to its end when the connection is lost.
run_body() {
  scratch=$(mktemp -d /run/windvane.XXXXXX) || exit 70
  (
    set -Eeuo pipefail
    trap 'echo "failed: ${BASH_COMMAND%% *} (status $?)"' ERR
    body
  ) </dev/null >"$scratch/output" 2>&1 9>&-
  local status=$? output
  output=$(tail -c 16384 "$scratch/output")
  rm -rf "$scratch"
  ((status == 0)) || fail "$output"
}

change() {
  take_turn
  [[ ${found[0]-$owner} == "$owner" ]] || fail "the host belongs to the cluster ${found[1]-}"
  if [[ ${found[*]} != "${owner[*]}" ]]; then
    install -d -m 700 "$state" && echo "${owner[*]}" >"$state/owner" && sync "$state/owner" || exit 70
  fi
  run_body
}

# A host that is not, or no longer, this cluster's is left alone.
release() {
  take_turn
  [[ ${found[0]-} != "$owner" ]] || run_body
}

# put PATH MODE writes standard input to a file, whole or not at all.
put() {
  mkdir -p "${1%/*}"
  (umask 077 && cat >"$1.windvane")
  chmod "$2" "$1.windvane"
  mv -f "$1.windvane" "$1"
}

# put_files writes the files that the script was given.
put_files() {
  local i
  for i in "${!paths[@]}"; do
    base64 --decode <<<"${contents[i]}" | put "${paths[i]}" "${modes[i]}"
  done
}

# await SECONDS COMMAND... runs a command until it succeeds.
await() {
  local end=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < end)) || return 1
    sleep 0.25
  done
}

answers() { curl --fail --silent --insecure --max-time 5 "$1"; }

unit_failed() {
  journalctl --unit "$1" --lines 8 --output cat --no-pager || true
  fail "$1 does not come up"
}

# start UNIT has it run now, with its files as they are, and after each boot.
start() {
  systemctl enable --quiet --no-reload "$1"
  systemctl daemon-reload
  systemctl reset-failed "$1" 2>/dev/null || true
  systemctl reload-or-restart "$1" || unit_failed "$1"
}

stop() { systemctl disable --quiet --now "$1" 2>/dev/null || true; }

# restart_kubelet fails if a node that was Ready does not say so again.
restart_kubelet() {
  local name before
  read -r name _ <"$state/joined"
  readiness() {
    kubectl --kubeconfig /etc/kubernetes/kubelet.conf --cache-dir "$scratch" --request-timeout 5s get node "$name" \
      --output "jsonpath={range .status.conditions[?(@.type=='Ready')]}{.status} {.lastHeartbeatTime} {.message}{end}" 2>/dev/null
  }
  ready_again() { [[ $(readiness) =~ ^True.* && ${BASH_REMATCH[0]} != "$before" ]]; }
  before=$(readiness || true)
  # Heartbeats are told apart by the second.
  sleep 1
  start kubelet
  await 45 answers http://127.0.0.1:10248/healthz || unit_failed kubelet
  [[ $before != True* ]] || await 60 ready_again || fail "its node does not turn Ready again: $(readiness | cut --delimiter ' ' --fields 3-)"
}

# have_images PATTERN ARGUMENT... pulls kubeadm's images, unless the host has those that match.
have_images() {
  local images image
  images=$(kubeadm config images list "${@:2}" | grep --extended-regexp "$1")
  for image in $images; do
    if [[ -z $(ctr --namespace k8s.io images list --quiet "name==$image") ]]; then
      kubeadm config images pull "${@:2}" >/dev/null 2>"$scratch/pull" || fail "$(grep --invert-match 'stack trace' "$scratch/pull" | tail -n 3)"
      return
    fi
  done
}

# kubeadm_said prints the errors that kubeadm has left in $scratch/kubeadm. It fails if there are none.
kubeadm_said() { grep --invert-match -e '^W[0-9]' -e WARNING -e 'stack trace' "$scratch/kubeadm" | tail -n 14; }

proxied() (
  set -a
  [[ ! -e /etc/windvane-node/proxy.env ]] || source /etc/windvane-node/proxy.env
  "$@"
)

# A first boot often has apt at work, and only the install can wait for its lock.
apt() {
  local end=$((SECONDS + 600)) tries=0
  until proxied apt-get --quiet=2 --yes -o DPkg::Lock::Timeout=600 -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confold "$@" >"$scratch/apt" 2>&1; do
    if grep --quiet 'Could not get lock' "$scratch/apt" && ((SECONDS < end)); then
      sleep 2
    elif ((++tries < 3)); then
      dpkg --configure --pending --force-confold >/dev/null 2>&1 || true
    else
      fail "apt-get $1: $(tail -n 12 "$scratch/apt")"
    fi
  done
}

# stop_letting_through COMMENT removes a part's rules from iptables' FORWARD chain.
stop_letting_through() {
  iptables --wait --list-rules FORWARD | sed --quiet "/--comment $1 /s/^-A/-D/p" | xargs --no-run-if-empty --max-lines=1 iptables --wait || true
}

# etcd_data prints the first thing in etcd's folder, which may be a disk of its own.
etcd_data() { find /var/lib/etcd/ -mindepth 1 -maxdepth 1 ! -name lost+found -print -quit 2>/dev/null || true; }

# holds COMMAND... is for a part: while the command succeeds, the part is in order.
holds() { echo "${*@Q}" >>"$scratch/checks"; }

# A part's own script replaces these.
up() { :; }
down() { drop_files; }
# made are the files that up writes itself.
made=()
