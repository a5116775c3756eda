apiVersion: windvane.dev/v1
kind: Profile
metadata:
  name: base
spec:
  vars:
    replicas: 1
  stacks:
    network:
      module: infra/network
      inputs:
        name: ${{ cluster.name }}
        cidr: ${{ vars.cidr }}
        domain: ${{ vars.domain }}
  connect:
    # Both environments share the demo's API server, each in its own namespaces.
    context: demo
