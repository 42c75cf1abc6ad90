import { type Nic, type NicStatus, VirtualMachineNetworkConfig } from "#api/kinds";
import { toAddress } from "#ipam/address";
import type { Demand } from "#ipam/demand";
import { toHostname } from "#ipam/hostname";
import { canonicalMac } from "#ipam/mac";
import { keyOf, qualify } from "#kube/object";

export interface ClaimedNic {
  identity: Pick<NicStatus, "networkName" | "macAddress" | "interfaceName">;
  /** Undefined if the NIC repeats an earlier one. */
  demand?: Demand;
}

/** The NICs of a claim, in order, each with what it asks of the ledger. */
export function claimedNics({ metadata, spec, status }: VirtualMachineNetworkConfig): ClaimedNic[] {
  const identify = ({ networkName, macAddress, interfaceName }: Nic) => ({
    networkName: qualify(networkName, metadata.namespace),
    macAddress: canonicalMac(macAddress) ?? macAddress,
    interfaceName,
  });
  const nics = spec.networkConfigs ?? [];
  const identities = nics.map(identify);
  return identities.map((identity, index) => {
    const { networkName: network, macAddress: mac, interfaceName } = identity;
    const sameNic = (other: ClaimedNic["identity"]) =>
      other.networkName === network && (other.interfaceName ?? other.macAddress) === (interfaceName ?? mac);
    if (identities.findIndex(sameNic) < index) return { identity };

    const shown = status?.networkConfigs?.find(sameNic)?.allocatedIPAddress;
    const ipAddress = nics[index]?.ipAddress;
    const demand: Demand = {
      owner: `${VirtualMachineNetworkConfig.kind}/${keyOf(metadata)}/${interfaceName ?? mac}`,
      network,
      role: "claim",
      mac,
      hostname: spec.hostname ?? toHostname(spec.vmName),
      boot: spec.boot,
      address: ipAddress ? toAddress(ipAddress) : undefined,
      bound: shown ? toAddress(shown) : undefined,
      paused: spec.paused,
      created: metadata.creationTimestamp ?? "",
    };
    return { identity, demand };
  });
}
