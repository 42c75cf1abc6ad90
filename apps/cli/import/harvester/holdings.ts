import { isIPv4 } from "node:net";
import { canonicalMac, isUnicast } from "#ipam/mac";
import { keyOf, qualify } from "#kube/object";
import type { HarvesterClaim, HarvesterPool } from "./kinds.js";

const MARKS = new Set(["EXCLUDED", "RESERVED"]);

export type Warn = (subject: string, message: string) => void;

export function usableMac(text = ""): string | undefined {
  const mac = canonicalMac(text);
  return mac && isUnicast(mac) ? mac : undefined;
}

/** Who has which address on one of Harvester's networks. */
export class Holdings {
  /** Every address in use. One that no single machine can be said to have is without a MAC. */
  readonly macAt = new Map<string, string | undefined>();
  readonly addressOf = new Map<string, string>();
  private readonly marked = new Set<string>();

  isFree(address: string): boolean {
    return isIPv4(address) && !this.macAt.has(address) && !this.marked.has(address);
  }

  /** The first word on an address stands, and so does a MAC's first address. */
  add(address: string, holder: string | undefined): void {
    if (!this.isFree(address)) return;
    if (MARKS.has(holder ?? "")) return void this.marked.add(address);
    const mac = usableMac(holder);
    const isFirst = mac !== undefined && !this.addressOf.has(mac);
    this.macAt.set(address, isFirst ? mac : undefined);
    if (isFirst) this.addressOf.set(mac, address);
  }
}

/** By network. Harvester's agents answer from the pool's status, so it outranks a claim's. */
export function readHoldings(pools: HarvesterPool[], claims: HarvesterClaim[], warn: Warn): Map<string, Holdings> {
  // Harvester frees a paused claim's addresses, though its status goes on showing them.
  const shown = claims
    .filter(({ spec }) => !spec?.paused)
    .flatMap(({ metadata, status }) =>
      (status?.networkConfigs ?? []).map(({ networkName = "", macAddress, allocatedIPAddress }) => ({
        subject: `claim ${keyOf(metadata)}`,
        network: qualify(networkName, metadata.namespace),
        mac: usableMac(macAddress),
        address: allocatedIPAddress,
      })),
    );
  const confirmed = new Set(shown.map(({ network, mac, address }) => `${network} ${mac} ${address}`));

  const networks = new Map<string, Holdings>();
  for (const { metadata, spec, status } of pools) {
    const network = qualify(spec?.networkName ?? "", metadata.namespace);
    const holdings = networks.get(network) ?? new Holdings();
    networks.set(network, holdings);
    const allocated = Object.entries(status?.ipv4?.allocated ?? {});
    for (const [address, mac] of allocated)
      if (confirmed.has(`${network} ${usableMac(mac)} ${address}`)) holdings.add(address, mac);
    for (const [address, mac] of allocated) holdings.add(address, mac);
  }
  for (const { subject, network, mac, address } of shown) {
    const holdings = networks.get(network);
    if (!holdings || !address) continue;
    holdings.add(address, mac);
    const kept = mac && holdings.addressOf.get(mac);
    if (mac && kept !== address)
      warn(
        subject,
        `its status shows ${address}, which Harvester does not serve to ${mac}; it gets ${kept ?? "a new address"}`,
      );
  }
  return networks;
}
