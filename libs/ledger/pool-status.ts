import { IPPool } from "#api/kinds";
import type { Context, Permission } from "#runtime/feature";
import { type Share, writeShare } from "#runtime/status";

export const POOL_STATUS: Permission = { kind: IPPool, subresource: "status", verbs: ["patch"] };

/** Reasons that are no fault: all is well, or the user asked for it, or it passes in a moment. */
const QUIET = new Set(["Ready", "Served", "NoConflict", "Paused", "DHCPDisabled", "PoolNotReady", "Starting", "Full"]);

export const writePoolStatus = (context: Context, pool: IPPool, share: Share<IPPool>): Promise<void> =>
  writeShare(context, IPPool, pool, share, ({ reason }) => !QUIET.has(reason));
