# A control plane has had its kubelet's configuration with its pods.
if [[ $role != control-plane ]]; then
  kubeadm upgrade node --ignore-preflight-errors "$ignored" >/dev/null 2>"$scratch/kubeadm" || fail "$(kubeadm_said)"
fi
sync --file-system /usr/local/bin /var/lib/kubelet
restart_kubelet
