import { setTimeout as sleep } from "node:timers/promises";
import { VirtualMachineNetworkConfig as Claim } from "#api/kinds";
import type { Client } from "#kube/client";
import { findCondition } from "#kube/conditions";
import { progress } from "../../output.js";
import { IMPORTED_FROM } from "../marks.js";

const MIN_PAUSE_MS = 200;

/** Whether the controller has seen the claim as it is now. */
export const isSeen = (claim: Claim): boolean =>
  findCondition(claim, "Allocated")?.observedGeneration === claim.metadata.generation;

/** Reads the imported claims until all are done, or none has become so for `patienceMs`. Gives the last reading. */
export async function settle(
  client: Client,
  what: string,
  isDone: (claim: Claim) => boolean,
  patienceMs: number,
): Promise<Claim[]> {
  for (let best = -1, movedAt = 0; ; ) {
    const startedAt = performance.now();
    const claims = await client.list(Claim, { labelSelector: `${IMPORTED_FROM}=harvester` });
    const done = claims.filter(isDone).length;
    progress(what, done, claims.length);
    if (done > best) [best, movedAt] = [done, performance.now()];
    if (done === claims.length || startedAt - movedAt > patienceMs) return claims;
    // A long list competes with the very work that is awaited.
    await sleep(Math.max(MIN_PAUSE_MS, 2 * (performance.now() - startedAt)));
  }
}
