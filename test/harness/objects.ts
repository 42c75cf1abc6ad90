import { IPPool, type IPv4Config, type Nic, VirtualMachineNetworkConfig } from "#api/kinds";
import type { Kind } from "#kube/object";
import { parseKey, qualify } from "#kube/object";
import type { Cluster } from "#sandbox/cluster";
import { eventually } from "#sandbox/eventually";

const header = ({ apiVersion, kind }: Kind, key: string) => ({ apiVersion, kind, metadata: parseKey(qualify(key)) });

/** The MAC of the nth guest. */
export function mac(n: number): string {
  return `52:54:00${n.toString(16).padStart(6, "0").replace(/../g, ":$&")}`;
}

/** A pool for the network of the same name, on every node's br0. Without a `cidr`, 10.20.0.10 to .200, served from .2. */
export function pool(key = "lab", ipv4Config: Partial<IPv4Config> = {}, spec: Partial<IPPool["spec"]> = {}) {
  const lab = {
    cidr: "10.20.0.0/24",
    serverIP: "10.20.0.2",
    router: "10.20.0.1",
    pool: { start: "10.20.0.10", end: "10.20.0.200" },
  };
  return {
    ...header(IPPool, key),
    spec: {
      networkName: qualify(key),
      interface: "br0",
      ipv4Config: { ...(!ipv4Config.cidr && lab), ...ipv4Config },
      ...spec,
    },
  };
}

/** A claim with one NIC for each MAC or partial NIC, on default/lab unless it says otherwise. */
export function claim(key: string, ...nics: (string | Partial<Nic>)[]) {
  const networkConfigs = nics.map((nic) => ({
    networkName: "default/lab",
    ...(typeof nic === "string" ? { macAddress: nic } : nic),
  }));
  return { ...header(VirtualMachineNetworkConfig, key), spec: { vmName: parseKey(key).name, networkConfigs } };
}

/** Waits until a claim's NIC has an address, and gives it. */
export function addressOf(cluster: Cluster, key: string, nic = 0): Promise<string> {
  return eventually(async () => {
    const { status } = await cluster.get(VirtualMachineNetworkConfig, key);
    const address = status?.networkConfigs?.[nic]?.allocatedIPAddress;
    if (!address) throw new Error(`claim ${key} has no address: ${JSON.stringify(status)}`);
    return address;
  });
}
