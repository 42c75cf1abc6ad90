import type { VirtualMachineNetworkConfig as Claim, IPPool } from "#api/kinds";
import { formatAddress } from "#ipam/address";
import { networkOf } from "#ipam/pool";
import { keyOf } from "#kube/object";
import { claimedNics } from "#ledger/claim-demands";

const demandsOf = (claim: Claim) => claimedNics(claim).flatMap(({ demand }) => demand ?? []);

/** Why some of `claims` will get no address. `pools` is undefined if they cannot be seen. */
export function doubtsAbout(claims: Claim[], existing: Claim[], pools: IPPool[] | undefined): string[] {
  const holders = new Map<string, string>();
  for (const claim of existing) {
    for (const { network, mac, bound } of demandsOf(claim)) {
      if (bound === undefined) continue;
      for (const value of [mac, formatAddress(bound)]) holders.set(`${network} ${value}`, keyOf(claim.metadata));
    }
  }
  const pooled = pools && new Set(pools.map(networkOf));
  const doubts = new Set<string>();
  for (const claim of claims) {
    const key = keyOf(claim.metadata);
    for (const { network, mac, address } of demandsOf(claim)) {
      if (pooled && !pooled.has(network)) doubts.add(`no pool has the network ${network}; its claims wait for one`);
      for (const value of address === undefined ? [mac] : [mac, formatAddress(address)]) {
        const holder = holders.get(`${network} ${value}`);
        if (holder && holder !== key) doubts.add(`claim ${key}: claim ${holder} already holds ${value}`);
      }
    }
  }
  return [...doubts];
}
