import type { NicStatus, VirtualMachineNetworkConfig } from "#api/kinds";
import { formatAddress } from "#ipam/address";
import type { Demand, Outcome } from "#ipam/demand";
import { isLostToAnother } from "#ipam/refusals";
import { condition, findCondition, someOf, type Verdict } from "#kube/conditions";
import { claimedNics } from "#ledger/claim-demands";

const REPEATED: Outcome = {
  problem: {
    reason: "DuplicateNic",
    message: "An earlier item of spec.networkConfigs is the same NIC on the same network. Remove one.",
  },
};

/** The status that a claim should have. Undefined while the ledger has yet to decide one of its NICs. */
export function claimStatus(
  claim: VirtualMachineNetworkConfig,
  outcomeOf: (demand: Demand) => Outcome | undefined,
  now: number,
): VirtualMachineNetworkConfig["status"] {
  const networkConfigs: NicStatus[] = [];
  const isCurrent = findCondition(claim, "Allocated")?.observedGeneration === claim.metadata.generation;
  for (const { identity, demand } of claimedNics(claim)) {
    const outcome = demand ? outcomeOf(demand) : REPEATED;
    if (!outcome) return undefined;
    const { address, problem } = outcome;
    // While a block is missing, this is how `berth repair` knows that the NIC had nothing in it.
    const shown = isCurrent ? claim.status?.networkConfigs?.[networkConfigs.length] : undefined;
    if (problem?.reason === "PoolNotReady" && shown && isLostToAnother(shown.reason)) {
      networkConfigs.push(shown);
      continue;
    }
    networkConfigs.push({
      ...identity,
      allocatedIPAddress: address === undefined ? undefined : formatAddress(address),
      state: problem ? "Pending" : "Allocated",
      ...problem,
    });
  }
  return { networkConfigs, conditions: [condition(claim, "Allocated", judge(networkConfigs), now)] };
}

function judge(nics: NicStatus[]): Verdict {
  if (nics.length === 0)
    return {
      ok: false,
      reason: "NoNics",
      message: "spec.networkConfigs lists no NIC. Add one, with its networkName and macAddress.",
    };
  const pending = nics.filter(({ state }) => state === "Pending");
  if (!pending[0]) return { ok: true, reason: "Allocated", message: "Every NIC has its address." };
  const messages = pending.map(
    ({ interfaceName, macAddress, message }) => `NIC ${interfaceName ?? macAddress}: ${message}`,
  );
  return { ok: false, reason: pending[0].reason ?? "Pending", message: someOf(messages) };
}
