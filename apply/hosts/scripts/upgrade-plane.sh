# Runs the new kubeadm from a folder of its own: the kubelet may not be newer than any API server.
dir=$state/upgrade
use_kubeadm_of "$release"
sed "s/\"kubernetesVersion\":\"[^\"]*\"/\"kubernetesVersion\":\"v$version\"/" /etc/windvane-node/kubeadm.yaml >"$scratch/kubeadm.yaml"
have_images '/(etcd|pause|kube-apiserver|kube-controller-manager|kube-scheduler):' --config "$scratch/kubeadm.yaml"

# Each try of an upgrade that does not work is an outage.
[[ $again == true || $(head -n 1 "$dir/failed" 2>/dev/null) != "$attempt" ]] || fail "$(tail -n +2 "$dir/failed")"
arguments=(node)
[[ $first != true ]] || arguments=(apply "v$version" --yes)
manifests() { cat /etc/kubernetes/manifests/*.yaml; }
before=$(manifests)
if ! kubeadm upgrade "${arguments[@]}" --ignore-preflight-errors "$ignored" >"$scratch/progress" 2>"$scratch/kubeadm"; then
  why=$(kubeadm_said) || why='kubeadm ended with no error of its own. It may have run out of memory'
  if grep --quiet 'Moving new manifest\|Moved new manifest' "$scratch/progress" || [[ $(manifests) != "$before" ]]; then
    why+=$'\n'"It is tried again by \`windvane sync ${owner[1]}\`"
    printf '%s\n' "$attempt" "$why" >"$dir/failed"
  fi
  fail "$why"
fi
sync --file-system /etc/kubernetes
echo "$version" | put "$state/plane" 600
sync "$state/plane"
# kubeadm keeps a copy of etcd's data from each upgrade.
rm -rf "$dir" /etc/kubernetes/tmp/kubeadm-backup-etcd-*
