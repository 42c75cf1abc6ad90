# Apply in the namespace of the guest's control plane. See docs/hosted-cluster.md.
apiVersion: berth.dev/v1alpha1
kind: HostedCluster
metadata:
  name: guest
spec:
  release: "2027.1"
  endpoint: https://api.guest.example.com:6443
  domain: guest.example.com
  podCIDRs: [10.244.0.0/16]
  serviceCIDRs: [10.96.0.0/16]
  manifests: [add-ons]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: release-2027.1
data:
  konnectivity-agent: registry.k8s.io/kas-network-proxy/proxy-agent:v0.31.2
  pause: registry.k8s.io/pause:3.10
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: add-ons
data:
  headroom.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: headroom
      namespace: add-ons
    spec:
      selector:
        matchLabels: { app: headroom }
      template:
        metadata:
          labels: { app: headroom }
        spec:
          containers:
            - name: pause
              image: ${image:pause}
              resources:
                requests: { cpu: 0.5, memory: 1024Mi }
