apiVersion: windvane.dev/v1
kind: Cluster
metadata:
  name: prod
  labels: {tier: prod}
spec:
  extends: base
  vars:
    cidr: 10.2.0.0/16
    domain: example.com
    replicas: 3
