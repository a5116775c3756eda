# Each kubeadm names an image of etcd of its own, so this asks the one that is to restore the snapshot.
dir=$state/restore
trap 'rm -rf "$dir"' EXIT
use_kubeadm_of "$release"
echo "$config" | put "$scratch/kubeadm.yaml" 600
take_etcdutl "$scratch/kubeadm.yaml" "$dir/etcdutl"
