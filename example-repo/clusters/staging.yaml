apiVersion: windvane.dev/v1
kind: Cluster
metadata:
  name: staging
  labels: {tier: staging}
spec:
  extends: base
  vars:
    cidr: 10.1.0.0/16
    domain: staging.example.com
