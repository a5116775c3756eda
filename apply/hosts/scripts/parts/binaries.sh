made=(/usr/local/bin/{kubeadm,kubelet,kubectl})

# The URL may hold a password, so it is kept out of the arguments.
download() {
  proxied curl --fail --silent --show-error --location --retry 3 --connect-timeout 20 --speed-limit 1024 --speed-time 60 \
    --output "$2" --config - <<<"url = \"$1\"" || fail "cannot download ${1##*@}. Check mirror.binaries, the version, the proxy and trustedCAs"
}

# fetch RELEASE PATH puts one program of a release in place, unless it is there.
fetch() {
  local url want
  url=$1/bin/linux/$(dpkg --print-architecture)/${2##*/}
  download "$url.sha256" "$scratch/sum"
  want=$(head -c 64 "$scratch/sum")
  if ! sha256sum --check --status <<<"$want  $2" 2>/dev/null; then
    download "$url" "$dir/download"
    sha256sum --check --status <<<"$want  $dir/download" || { rm "$dir/download" && fail "${url##*@} does not match its checksum. Copy both to the mirror again"; }
    chmod 755 "$dir/download"
    mv -f "$dir/download" "$2"
  fi
}

# use_kubeadm_of RELEASE has the rest of the script run that one, from $dir. The host's own stays.
use_kubeadm_of() {
  mkdir -p "$dir/bin"
  fetch "$1" "$dir/bin/kubeadm"
  PATH=$dir/bin:$PATH
}

up() {
  local path
  for path in "${made[@]}"; do
    own "$path"
    fetch "$(</etc/windvane-node/binaries)" "$path"
  done
}
