import type { IPPool, VirtualMachineNetworkConfig } from "#api/kinds";
import { addressesOf, vmNameOf } from "#capi/machine-records";
import { formatAddress } from "#ipam/address";
import { parsePool } from "#ipam/pool";
import { MultiIndex } from "#kube/multi-index";
import { type AltName, altName, dnsName, type Records } from "./names.js";

/**
 * The nodes of berth's own cluster, by what only its administrators can write: pools, and claims in berth's namespace.
 * A tenant can name a claim after any node, and a kubelet can write any annotation on its Node.
 */
export class HomeRecords implements Records {
  /** Each reservation and claim, by its names and addresses. */
  private readonly records = new MultiIndex();
  /** Each pool, by the keys of its reservations. */
  private readonly pools = new MultiIndex();

  constructor(private readonly namespace: string) {}

  /** Returns the names that this touches. */
  setPool(key: string, pool: IPPool | undefined): AltName[] {
    const domain = pool?.spec.ipv4Config.domainName?.replace(/\.$/, "");
    const named = new Map<string, AltName[]>();
    for (const { address, hostname } of pool ? parsePool(pool).reservations.values() : []) {
      if (!hostname) continue;
      const names = domain && !hostname.includes(".") ? [hostname, `${hostname}.${domain}`] : [hostname];
      named.set(`${key} ${address}`, [...names.map(dnsName), altName(formatAddress(address))]);
    }
    return this.pools.set(key, [...named.keys()]).flatMap((id) => this.records.set(id, named.get(id) ?? []));
  }

  /** Returns the names that this touches. */
  setClaim(key: string, claim: VirtualMachineNetworkConfig | undefined): AltName[] {
    const counts = claim?.metadata.namespace === this.namespace;
    return this.records.set(key, counts ? [dnsName(vmNameOf(claim)), ...addressesOf(claim).map(altName)] : []);
  }

  of(node: string): Set<AltName> {
    return new Set([...this.records.having(dnsName(node))].flatMap((id) => this.records.termsOf(id)));
  }

  remedy(node: string): string {
    return (
      `Reserve each address in an IPPool with hostname: ${node}, or claim it in the namespace ${this.namespace} ` +
      `with vmName: ${node}.`
    );
  }
}
