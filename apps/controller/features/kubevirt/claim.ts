import type { Nic, VirtualMachineNetworkConfig as Claim } from "#api/kinds";
import { canonicalMac } from "#ipam/mac";
import { qualify } from "#kube/object";
import { STATIC_NICS } from "#kubevirt/annotations";
import type { Machine, MachineNic } from "#kubevirt/machine";

export interface Wanted {
  networkConfigs: Nic[];
  /** The value of the STATIC_NICS annotation. */
  staticNics?: string;
  faults: string[];
}

/** A claim's item for a VM's NIC: by name, or by MAC if it was written without one. */
export function itemFor(claim: Claim | undefined, { name, network, mac }: MachineNic): Nic | undefined {
  return claim?.spec.networkConfigs?.find(
    ({ networkName, interfaceName, macAddress }) =>
      qualify(networkName, claim.metadata.namespace) === network &&
      (interfaceName ? interfaceName === name : canonicalMac(macAddress) === mac),
  );
}

/** The NICs that a machine's claim should list. What the machine does not say now is kept from the claim. */
export function wantedNics(machine: Machine, claim: Claim | undefined, isPooled: (network: string) => boolean): Wanted {
  const wasStatic = claim?.metadata.annotations?.[STATIC_NICS]?.split(",") ?? [];
  const networkConfigs: Nic[] = [];
  const staticNics: string[] = [];
  const faults: string[] = [];
  let pooled = false;
  for (const nic of machine.nics) {
    const before = itemFor(claim, nic);
    // A NIC stays listed while its pool is away, so that it keeps its address.
    if (nic.optedOut || !(before || isPooled(nic.network))) continue;
    pooled = true;
    if (nic.fault) faults.push(nic.fault);
    // A stopped VM may have no MAC but the one it last ran with.
    const macAddress = nic.mac ?? before?.macAddress;
    if (!macAddress || (nic.fault && !before)) continue;
    const keepsOld = nic.fault !== undefined || !wasStatic.includes(nic.name);
    const ipAddress = nic.ipAddress ?? (keepsOld ? before?.ipAddress : undefined);
    if (nic.ipAddress || (ipAddress && wasStatic.includes(nic.name))) staticNics.push(nic.name);
    networkConfigs.push({ networkName: nic.network, macAddress, interfaceName: nic.name, ipAddress });
  }
  return {
    networkConfigs,
    staticNics: staticNics.join() || undefined,
    faults: pooled ? [...machine.faults, ...faults] : [],
  };
}
