import type { K0sConfig } from "#api/bootstrap-kinds";
import { isPaused } from "#capi/kinds";
import { findCondition, timestamp, type Verdict } from "#kube/conditions";
import { isConflict, messageOf } from "#kube/errors";
import { sameJson } from "#kube/same";
import { Unreachable } from "#remote/remote-cluster";
import type { Context } from "#runtime/feature";
import { Blocked } from "./blocked.js";
import { publish } from "./publish.js";
import { AVAILABLE, pausedStatus, statusOf } from "./status.js";
import { hasArrived, isPublished, type Subject } from "./subject.js";

const MIN_RETRY_MS = 1000;
const MAX_RETRY_MS = 30_000;

/** Whether a Machine's data and token need nothing for now. It spares the reads. */
function isSettled(subject: Subject, lifeMs: number): boolean {
  const { config, machine } = subject;
  if (!machine || !isPublished(subject)) return false;
  if (hasArrived(subject)) return true;
  const expires = config.status?.tokenExpires;
  const isFresh = !expires || Date.now() < Date.parse(expires) - lifeMs / 2;
  return isFresh && findCondition(config, "Ready")?.status === "True";
}

function verdictOn(error: unknown): Verdict {
  if (isConflict(error)) throw error;
  const reason = error instanceof Unreachable ? "WorkloadClusterUnreachable" : "InternalError";
  return { ok: false, reason: error instanceof Blocked ? error.reason : reason, message: messageOf(error) };
}

/** Gives the delay until the next look, if one is needed. */
export async function reconcile(context: Context, subject: Subject, lifeMs: number): Promise<number | undefined> {
  const { kind, config, cluster } = subject;
  const report = async (status: K0sConfig["status"]) => {
    if (!sameJson(status, config.status))
      await context.client.replace(kind, { ...config, status }, { subresource: "status" });
  };
  if (isPaused(config, cluster)) {
    await report(pausedStatus(config, Date.now()));
    return undefined;
  }

  let verdict = AVAILABLE;
  let tokenExpires = config.status?.tokenExpires;
  try {
    if (!isSettled(subject, lifeMs)) {
      const expires = await publish(context, subject, lifeMs);
      tokenExpires = expires === undefined ? undefined : timestamp(expires);
    }
  } catch (error) {
    verdict = verdictOn(error);
  }
  const now = Date.now();
  await report(statusOf(config, verdict, tokenExpires, now));
  if (verdict.ok) return tokenExpires && !hasArrived(subject) ? Date.parse(tokenExpires) - lifeMs / 2 - now : undefined;

  const before = findCondition(config, "Ready");
  if (verdict.reason !== "WaitingForControlPlaneInitialization" && before?.reason !== verdict.reason)
    context.events.warn(kind, config.metadata, verdict.reason, verdict.message);
  // Secrets and ConfigMaps are not watched. The longer it has failed, the less often it asks.
  const failingMs = before?.status === "False" ? now - Date.parse(before.lastTransitionTime) : 0;
  return Math.min(Math.max(failingMs / 2, MIN_RETRY_MS), MAX_RETRY_MS);
}
