import { formatAddress } from "#ipam/address";
import { describeOwner } from "#ipam/demand";
import type { Pool, Problem } from "#ipam/pool";
import type { Usage } from "#ipam/usage";
import { someOf, type Verdict } from "#kube/conditions";

export interface Seen {
  pool: Pool;
  halt?: Problem;
  usage: Usage;
  /** What keeps the pool's own demands from being met, each with the field that made it. */
  unmet: { field: string; problem: Problem }[];
}

export const noNamespace = (namespace: string): Problem => ({
  reason: "NamespaceMissing",
  message: `spec.networkName: the namespace ${namespace}, where the network's IPBlocks go, does not exist. Create it, or make the pool again with another networkName.`,
});

/** The Ready condition. It stays true through faults that stop no allocation, but names them. */
export function readiness({ pool, halt, usage, unmet }: Seen): Verdict {
  if (halt) return { ok: false, ...halt };
  const unwritable = unmet.find(({ problem }) => problem.reason === "LedgerUnwritable");
  if (unwritable) return { ok: false, ...unwritable.problem };

  const holders = usage.stranded.map(
    ({ address, entry }) => `${formatAddress(address)} (${describeOwner(entry.owner)})`,
  );
  const warnings = [
    holders.length > 0 && {
      reason: "AddressesStranded",
      message: `The spec no longer offers these addresses, but they are in use and stay served: ${someOf(holders, ", ")}. Undo the edit, or give each claim another ipAddress.`,
    },
    unmet.length + pool.ignoredReservations.length > 0 && {
      reason: "ReservationUnmet",
      message: someOf([
        ...pool.ignoredReservations,
        ...unmet.map(({ field, problem }) => `${field}: ${problem.message}`),
      ]),
    },
    usage.available === 0 && {
      reason: "Full",
      message: "No address is free. Widen spec.ipv4Config.pool before more claims come.",
    },
  ].filter((warning) => warning !== false);
  return {
    ok: true,
    reason: warnings[0]?.reason ?? "Ready",
    message: warnings.map(({ message }) => message).join(" ") || "The pool gives out addresses.",
  };
}
