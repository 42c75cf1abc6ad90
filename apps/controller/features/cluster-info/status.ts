import { type ClusterInfo, type ClusterStatus, LOGS_SERVED, SYNCED } from "#fleet/kinds";
import { condition, timestamp, type Verdict } from "#kube/conditions";
import { sameJson } from "#kube/same";
import type { Findings } from "./survey.js";

function synced(problems: string[], { nodeCount = 0, nodeList = [], poolTotals, pools = [] }: ClusterStatus): Verdict {
  if (problems.length > 0)
    return {
      ok: false,
      reason: `${SYNCED}Failed`,
      message: `${problems.join("; ")}. What could not be found keeps its previous value.`,
    };
  const cut = (listed: number, all: number, what: string) =>
    listed < all ? ` Only ${listed} of ${all} ${what} fit in the list.` : "";
  const cuts = cut(nodeList.length, nodeCount, "nodes") + cut(pools.length, poolTotals?.pools ?? 0, "pools");
  return { ok: true, reason: SYNCED, message: `The cluster has reported.${cuts}` };
}

/** The status to write, if it differs. Other writers' conditions stay, in their places. */
export function nextStatus(
  stored: ClusterInfo,
  { fields, problems }: Findings,
  logs: Verdict,
  now: number,
): ClusterStatus | undefined {
  const status = { ...stored.status, ...fields };
  const own = [condition(stored, SYNCED, synced(problems, status), now), condition(stored, LOGS_SERVED, logs, now)];
  status.conditions = [...new Map([...(status.conditions ?? []), ...own].map((one) => [one.type, one])).values()];
  return sameJson(status, stored.status) ? undefined : { ...status, lastChangeTime: timestamp(now) };
}
