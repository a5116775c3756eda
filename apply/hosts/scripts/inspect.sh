fact() { echo "fact $*"; }

# A login may have left a line unfinished.
echo
fact os "$(source /etc/os-release && echo "$ID ${VERSION_ID-}")"
fact arch "$(uname -m)"
fact hostname "$(uname -n)"
fact machine-id "$(cat /etc/machine-id 2>/dev/null)"
[[ ! -d /run/systemd/system ]] || fact systemd
fact cpus "$(nproc)"
fact memory-kib "$(awk '/^MemTotal:/ { print $2 }' /proc/meminfo)"
fact clock "$(date +%s)"
fact connection "$connection"
ip -oneline -4 address | while read -r _ device _ address _; do fact address "${address%/*}" "$(cat "/sys/class/net/$device/mtu")"; done
[[ ! -s $state/mesh.key ]] || fact mesh-key "$(wg pubkey <"$state/mesh.key")"

[[ ! -s $state/owner ]] || fact owner "$(<"$state/owner")"
[[ ! -s $state/joined ]] || fact joined "$(<"$state/joined")"
for path in /etc/kubernetes/kubelet.conf /etc/kubernetes/manifests/*.yaml /var/lib/etcd/member /var/lib/rancher/{k3s,rke2}/agent /var/lib/k0s/kubelet /var/snap/microk8s/current; do
  [[ ! -e $path ]] || fact leftovers "$path"
done
[[ -e $state/stacked ]] || fact other-etcd "$(etcd_data)"

[[ ! -s $state/plane ]] || fact plane "$(<"$state/plane")"
[[ ! -e $state/renewing ]] || fact renewing
if [[ -e /etc/kubernetes/pki/ca.key ]]; then
  fact api-server "$(sed --quiet 's|^ *image: .*/kube-apiserver:v||p' /etc/kubernetes/manifests/kube-apiserver.yaml 2>/dev/null)"
  # Only kubeadm's own count. Another that is due would have the control plane restarted at each run.
  for path in /etc/kubernetes/pki/{ca,apiserver,apiserver-{kubelet,etcd}-client,front-proxy-{ca,client},etcd/{ca,server,peer,healthcheck-client}}.crt; do
    [[ ! -e $path ]] || fact certificate "$(base64 --wrap 0 "$path")"
  done
  awk '$1 == "client-certificate-data:" { print "fact certificate", $2 }' /etc/kubernetes/{admin,controller-manager,scheduler}.conf 2>/dev/null
fi

for dir in "$state"/parts/*; do
  if [[ ! -s $dir/digest ]]; then
    [[ ! -d $dir ]] || fact part "${dir##*/}" begun
  elif { [[ ! -s $dir/sums ]] || sha256sum --check --status "$dir/sums"; } &>/dev/null && bash -e "$dir/checks" &>/dev/null; then
    fact part "${dir##*/}" sound "$(<"$dir/digest")"
  else
    fact part "${dir##*/}" drifted "$(<"$dir/digest")"
  fi
done
fact end
