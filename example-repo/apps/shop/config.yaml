apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  URL: https://${{ stacks.network.hostname }}
