# take_etcdutl CONFIG PATH copies the program out of the etcd image of a kubeadm configuration.
take_etcdutl() {
  local image
  have_images /etcd: --config "$1"
  image=$(kubeadm config images list --config "$1" | grep /etcd:)
  mkdir -p "$scratch/image"
  ctr --namespace k8s.io images mount "$image" "$scratch/image" >/dev/null
  cp "$scratch/image/usr/local/bin/etcdutl" "$2" || true
  ctr --namespace k8s.io images unmount --rm "$scratch/image" >/dev/null
  [[ -x $2 ]] || fail "the image $image has no /usr/local/bin/etcdutl, which restores a snapshot"
}
