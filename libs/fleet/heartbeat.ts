// The Lease by which a cluster vouches for its ClusterInfo, as the cluster writes it and as the hub's readers judge it.
import { type Lease, microTime } from "#kube/kinds";
import { seemsHeld } from "#kube/lease";

/** In the cluster's namespace on the hub. */
export const HEARTBEAT_LEASE = "berth-cluster-info";
export const HEARTBEAT_MS = 60_000;
/** A time further ahead than this would keep a dead cluster alive for as long. */
const MAX_AHEAD_MS = 60_000;

export interface Hearing {
  heartbeat: "Heard" | "Silent" | "ClockAhead";
  lastHeardTime?: string;
}

export const heartbeatOf = (cluster: string, now: number): Lease => ({
  metadata: { namespace: cluster, name: HEARTBEAT_LEASE },
  spec: { holderIdentity: cluster, leaseDurationSeconds: (2 * HEARTBEAT_MS) / 1000, renewTime: microTime(now) },
});

/** The first report comes before the first heartbeat, so without a Lease the last report stands in for one. */
export function hear(lease: Lease | undefined, lastChangeTime: string | undefined, now: number): Hearing {
  const at = Date.parse(lease?.spec?.renewTime ?? lastChangeTime ?? "");
  if (Number.isNaN(at)) return { heartbeat: "Silent" };
  const lastHeardTime = new Date(at).toISOString();
  if (at - now > MAX_AHEAD_MS) return { heartbeat: "ClockAhead", lastHeardTime };
  // Only the time is the cluster's word: it cannot grant itself a longer silence.
  return { heartbeat: seemsHeld(heartbeatOf("any", at), now) ? "Heard" : "Silent", lastHeardTime };
}
