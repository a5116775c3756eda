# Runs kubeadm init or join. The mark that it has finished is written here, and not by
# the daemon, which may be gone by then.
[[ $(cat "$state/joined" 2>/dev/null || true) != "${membership[*]}" ]] || return 0
if [[ -e $state/joined || -e $state/joining ]]; then
  fail "an earlier kubeadm has left its work on the host"
fi
[[ $stacked != true || -z $(etcd_data) ]] || fail "another etcd has $(etcd_data). Move that away"
touch "$state/joining"
# This lets a reset empty etcd's folder, so it is never there without a mark that has a reset remove it.
[[ $stacked != true ]] || touch "$state/stacked"
sync "$state/joining"
# The token lives in memory alone.
trap 'rm -rf /run/windvane-kubeadm' EXIT
put_files
kubeadm config validate --config /run/windvane-kubeadm/config.yaml >/dev/null
if [[ $seeded == true ]]; then
  peer=https://${membership[2]}:2380
  take_etcdutl /run/windvane-kubeadm/config.yaml "$state/etcdutl"
  install -d -m 700 /var/lib/etcd
  # A revision that has gone back would leave each watcher with what it has cached.
  "$state/etcdutl" snapshot restore "$state/snapshot.db" --data-dir /var/lib/etcd/restored --name "${membership[0]}" \
    --initial-cluster "${membership[0]}=$peer" --initial-advertise-peer-urls "$peer" --initial-cluster-token "$(date +%s)" \
    --bump-revision 1000000000 --mark-compacted >"$scratch/restore" 2>&1 || fail "etcdutl: $(tail -n 3 "$scratch/restore")"
  mv /var/lib/etcd/restored/member /var/lib/etcd
  rm -r /var/lib/etcd/restored "$state"/{etcdutl,snapshot.db}
fi
if ! kubeadm "${arguments[@]}" --config /run/windvane-kubeadm/config.yaml >/dev/null 2>"$scratch/kubeadm"; then
  if ! answers http://127.0.0.1:10248/healthz >/dev/null; then
    journalctl --unit kubelet --since -5min --grep 'command failed|Failed to start' --lines 2 --output cat --no-pager --quiet || true
  fi
  fail "$(kubeadm_said)"
fi
# Before 1.35.9, init stores the path of this host's systemd-resolved for all nodes. One that lacks it would start no pod.
[[ $arguments != init ]] || kubeadm init phase upload-config kubelet --config /run/windvane-kubeadm/config.yaml >/dev/null
sync --file-system /etc/kubernetes /var/lib/kubelet
echo "${membership[*]}" | put "$state/joined" 600
sync "$state/joined"
rm "$state/joining"
