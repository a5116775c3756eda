# Until this mark is gone, the renewal is due, whatever the files say.
touch "$state/renewing"
sync "$state/renewing"
kubeadm certs renew all --config "$config" >/dev/null
sync --file-system /etc/kubernetes
# etcd reads its certificates for each connection, so it is not restarted.
declare -A running
for name in kube-apiserver kube-controller-manager kube-scheduler; do
  running[$name]=$(process $name)
  # shellcheck disable=SC2086 # it is a list
  [[ -z ${running[$name]} ]] || kill ${running[$name]} || true
done
for name in kube-apiserver kube-controller-manager kube-scheduler; do
  await 120 replaced $name "${running[$name]}" || true
  await 120 answers "${health[$name]}" || fail "$name does not come up"
done
rm "$state/renewing"
