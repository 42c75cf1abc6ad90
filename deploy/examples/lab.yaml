# Serves 10.20.0.0/24 on every node's bridge br0.
apiVersion: berth.dev/v1alpha1
kind: IPPool
metadata:
  name: lab
  namespace: default
spec:
  networkName: default/lab
  interface: br0
  ipv4Config:
    cidr: 10.20.0.0/24
    serverIP: 10.20.0.2
    router: 10.20.0.1
    dns: [10.20.0.1]
    pool:
      start: 10.20.0.10
      end: 10.20.0.200
---
# Claims an address there for one machine, virtual or metal.
apiVersion: berth.dev/v1alpha1
kind: VirtualMachineNetworkConfig
metadata:
  name: web-1
  namespace: default
spec:
  vmName: web-1
  networkConfigs:
    - networkName: default/lab
      macAddress: "52:54:00:00:00:01"
