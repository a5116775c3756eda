take_etcdutl "$(config_for "$version")" "$state/etcdutl"
rm "$state/etcdutl"
