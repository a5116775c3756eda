apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: from-own-network
spec:
  podSelector: {}
  ingress:
    - from:
        - ipBlock:
            cidr: ${{ stacks.network.subnet }}
