apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: {{json (print "v" .Version)}}
controlPlaneEndpoint: 127.0.0.1:{{.ProxyPort}}
{{- with .Images}}
imageRepository: {{json .}}
{{- end}}
networking: {podSubnet: {{json .Network.Pods}}, serviceSubnet: {{json .Network.Services}}}
apiServer:
  certSANs: [{{range .Names}}{{json .}}, {{end}}]
{{- if .Encrypted}}
  extraArgs: [{name: encryption-provider-config, value: /etc/windvane-node/encryption/config.yaml}]
  extraVolumes: [{name: encryption, hostPath: /etc/windvane-node/encryption, mountPath: /etc/windvane-node/encryption, readOnly: true, pathType: Directory}]
{{- end}}
{{- with .Etcd}}
{{- if .CA}}
  # The API server reads etcd's CA only as it starts.
  extraEnvs: [{name: WINDVANE_ETCD_CA, value: {{json (sum .CA)}}}]
{{- end}}
etcd:
  external:
    endpoints: {{json .Endpoints}}
{{- if .CA}}
    caFile: /etc/windvane-node/etcd/ca.crt
{{- end}}
{{- if .Client}}
    certFile: /etc/windvane-node/etcd/client.crt
    keyFile: /etc/windvane-node/etcd/client.key
{{- end}}
{{- end}}
