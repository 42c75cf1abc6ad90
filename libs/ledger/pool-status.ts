import { IPPool } from "#api/kinds";
import { condition, findCondition, type Verdict } from "#kube/conditions";
import { isNotFound } from "#kube/errors";
import { sameJson } from "#kube/same";
import type { Context, Permission } from "#runtime/feature";

type Fields = Omit<NonNullable<IPPool["status"]>, "conditions">;

export const POOL_STATUS: Permission = { kind: IPPool, subresource: "status", verbs: ["patch"] };

/** Reasons that are no fault: all is well, or the user asked for it, or it passes in a moment. */
const QUIET = new Set(["Ready", "Served", "NoConflict", "Paused", "DHCPDisabled", "PoolNotReady", "Starting", "Full"]);

/** Writes one feature's share of a pool's status if it differs, with an Event for each new fault. */
export async function writePoolStatus(
  { client, events }: Context,
  pool: IPPool,
  { manager, fields, verdicts }: { manager: string; fields: Fields; verdicts: Record<string, Verdict> },
): Promise<void> {
  const conditions = Object.entries(verdicts).map(([type, verdict]) => condition(pool, type, verdict, Date.now()));
  const unchanged =
    Object.entries(fields).every(([field, value]) => sameJson(value, pool.status?.[field as keyof Fields])) &&
    conditions.every((wanted) => sameJson(wanted, findCondition(pool, wanted.type)));
  if (unchanged) return;

  const { name, namespace, resourceVersion } = pool.metadata;
  try {
    await client.apply(
      IPPool,
      { metadata: { name, namespace, resourceVersion }, status: { ...fields, conditions } },
      { manager, subresource: "status" },
    );
  } catch (error) {
    if (isNotFound(error)) return;
    throw error;
  }
  for (const { type, reason, message } of conditions) {
    if (!QUIET.has(reason) && reason !== findCondition(pool, type)?.reason)
      events.warn(IPPool, pool.metadata, reason, message);
  }
}
