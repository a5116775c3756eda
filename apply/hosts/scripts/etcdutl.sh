# take_etcdutl CONFIG PATH copies the program out of the etcd image of a kubeadm configuration.
take_etcdutl() {
  local image
  have_images /etcd: --config "$1"
  image=$(kubeadm config images list --config "$1" | grep /etcd:)
  mkdir -p "$scratch/image"
  ctr --namespace k8s.io images mount "$image" "$scratch/image" >/dev/null
  # Kubernetes' own images have only etcdctl. That of etcd 3.5 runs the same code, with the same flags.
  cp "$scratch/image/usr/local/bin/etcdutl" "$2" 2>/dev/null || cp "$scratch/image/usr/local/bin/etcdctl" "$2" || true
  ctr --namespace k8s.io images unmount --rm "$scratch/image" >/dev/null
  [[ $("$2" snapshot restore --help 2>&1 || true) == *--bump-revision* ]] ||
    fail "the image $image has no etcdutl, which restores a snapshot. Set patches.kubeadm.clusterConfiguration.etcd.local.imageTag to one that has"
}
