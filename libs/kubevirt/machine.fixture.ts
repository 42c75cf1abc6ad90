import { parseKey, qualify } from "#kube/object";

/** A NIC without a `network` is on the pod network. */
const instanceSpec = (nics) => ({
  domain: {
    devices: {
      interfaces: nics.map(({ name = "nic-1", mac, state }) => ({ name, macAddress: mac, state, bridge: {} })),
    },
  },
  networks: nics.map(({ name = "nic-1", network }) =>
    network ? { name, multus: { networkName: network } } : { name, pod: {} },
  ),
});

const header = (kind, key, annotations) => ({
  apiVersion: "kubevirt.io/v1",
  kind,
  metadata: { ...parseKey(qualify(key)), annotations },
});

export const vm = (key, nics, annotations) => ({
  ...header("VirtualMachine", key, annotations),
  spec: { runStrategy: "Always", template: { spec: instanceSpec(nics) } },
});

/** A NIC's `running` is its MAC in the status. */
export const vmi = (key, nics, annotations) => ({
  ...header("VirtualMachineInstance", key, annotations),
  spec: instanceSpec(nics),
  status: { interfaces: nics.map(({ name = "nic-1", running }) => ({ name, mac: running })) },
});
