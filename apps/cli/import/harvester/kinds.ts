import type { IPv4Config, Nic } from "#api/kinds";
import type { Kind, KubeObject } from "#kube/object";

const apiVersion = "network.harvesterhci.io/v1alpha1";

export interface HarvesterPool extends KubeObject {
  spec?: { networkName: string; paused?: boolean; ipv4Config?: IPv4Config };
  /** From each address to a MAC, EXCLUDED or RESERVED. */
  status?: { ipv4?: { allocated?: Record<string, string> } };
}

export interface HarvesterClaim extends KubeObject {
  spec?: { vmName: string; paused?: boolean; networkConfigs?: Nic[] };
  status?: { networkConfigs?: { networkName?: string; macAddress?: string; allocatedIPAddress?: string }[] };
}

export const HarvesterPool: Kind<HarvesterPool> = { apiVersion, kind: "IPPool", plural: "ippools", namespaced: true };

export const HarvesterClaim: Kind<HarvesterClaim> = {
  apiVersion,
  kind: "VirtualMachineNetworkConfig",
  plural: "virtualmachinenetworkconfigs",
  namespaced: true,
};
