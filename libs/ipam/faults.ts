import type { IPPool } from "#api/kinds";
import { findCondition, isStale } from "#kube/conditions";

const ALL_WELL = new Set(["Ready", "Served", "NoConflict", "DHCPDisabled"]);

export interface Fault {
  reason: string;
  message: string;
  /** Allocation or DHCP has stopped, or nobody knows. */
  grave: boolean;
}

/** What a pool's status says is wrong. `remedy` is what to do about a status that is behind. */
export function faultsOf(pool: IPPool, remedy = ""): Fault[] {
  if (isStale(pool, "Ready")) {
    const message = `The controller has not reported on the pool's present spec. ${remedy}`;
    return [{ reason: findCondition(pool, "Ready") ? "Stale" : "NoStatus", message, grave: true }];
  }
  const faults = ["Ready", "Served", "Conflict"]
    .flatMap((type) => findCondition(pool, type) ?? [])
    .filter(({ reason }) => !ALL_WELL.has(reason))
    .map(({ reason, message, status }) => ({ reason, message, grave: status !== "True" }));
  return faults.filter(({ reason }, i) => faults.findIndex((other) => other.reason === reason) === i);
}
