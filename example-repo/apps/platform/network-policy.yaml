apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: from-own-network
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: shop}
  ingress:
    - from:
        - ipBlock:
            cidr: ${{ stacks.network.subnet }}
