import { VirtualMachineNetworkConfig as Claim } from "#api/kinds";
import type { Demand } from "#ipam/demand";
import type { Client } from "#kube/client";
import { claimedNics } from "#ledger/claim-demands";
import { listAll } from "../read.js";

/** One reader for each kind that holds addresses. A demand's `bound` is what its status remembers. */
const READERS: ((client: Client) => Promise<Demand[]>)[] = [readClaims];

/** From every namespace: a block that lacked one tenant's entries would give their addresses away. */
export async function readDemands(client: Client): Promise<Demand[]> {
  return (await Promise.all(READERS.map((read) => read(client)))).flat();
}

async function readClaims(client: Client): Promise<Demand[]> {
  return (await listAll(client, Claim)).flatMap((claim) =>
    claimedNics(claim).flatMap(({ demand }, index) => {
      const reason = claim.status?.networkConfigs?.[index]?.reason;
      // Refused in favour of another holder, it has no address to lose.
      const wasRefused = demand?.bound === undefined && (reason === "MacInUse" || reason === "AddressTaken");
      if (!demand || wasRefused) return [];
      return { ...demand, mac: reason === "MacInUse" ? undefined : demand.mac };
    }),
  );
}
