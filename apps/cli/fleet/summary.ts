import { type Hearing, hear } from "#fleet/heartbeat";
import { type ClusterInfo, LOGS_SERVED, SYNCED } from "#fleet/kinds";
import { findCondition, isStale, someOf } from "#kube/conditions";
import type { Lease } from "#kube/kinds";

const CHECK_CLUSTER = "Check that it is up, and look for HubUnreachable Events in its berth namespace.";
const LOGS_WELL = new Set(["Listening", "Off", "NoCA"]);

interface Fault {
  reason: string;
  message: string;
}

const DOUBTS: Partial<Record<string, string>> = {
  Silent: `The cluster's heartbeat has stopped, or its clock is behind, so its report may be out of date. ${CHECK_CLUSTER}`,
  ClockAhead: "The cluster's heartbeat is dated in the future, so it proves nothing. Check its clock, and this one.",
} satisfies Partial<Record<Hearing["heartbeat"], string>>;

/** `leases` are the heartbeats by namespace, or undefined for a reader who may not list them. */
export function summarise(info: ClusterInfo, leases: Map<string | undefined, Lease> | undefined, now: number) {
  const { name } = info.metadata;
  const { conditions: _, pools = [], ...status } = info.status ?? {};
  const hearing = leases
    ? hear(leases.get(name), status.lastChangeTime, now)
    : { heartbeat: "Unknown" as const, lastHeardTime: undefined };
  const logs = findCondition(info, LOGS_SERVED);
  const behind = whyBehind(info, hearing.heartbeat);
  const faultyPools = pools.flatMap(({ name, faults }) => (faults ? `${name} (${faults.join()})` : []));
  const faults = [
    ...behind,
    logs && !LOGS_WELL.has(logs.reason) && { reason: logs.reason, message: logs.message },
    faultyPools.length > 0 && { reason: "PoolFaults", message: someOf(faultyPools, ", ") },
  ].flatMap((fault) => fault || []);
  return { name, state: behind[0]?.reason ?? "Synced", ...hearing, ...status, pools, logs: logs?.reason, faults };
}

/** The gravest first. A silent cluster's last words may say why it is silent, so they stay. */
function whyBehind(info: ClusterInfo, heartbeat: string): Fault[] {
  const synced = findCondition(info, SYNCED);
  if (!synced) return [{ reason: "NoStatus", message: `The cluster has never reported. ${CHECK_CLUSTER}` }];
  const unsynced = synced.status === "True" ? [] : [{ reason: "Unsynced", message: synced.message }];
  const doubt = DOUBTS[heartbeat];
  if (doubt) return [{ reason: heartbeat, message: doubt }, ...unsynced];
  if (isStale(info, SYNCED))
    return [{ reason: "Stale", message: `The cluster has not answered the last change of its spec. ${CHECK_CLUSTER}` }];
  return unsynced;
}
