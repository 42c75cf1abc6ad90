import type { HostedCluster } from "#api/hosted-kinds";
import { findCondition, someOf, type Verdict } from "#kube/conditions";
import { messageOf } from "#kube/errors";
import { hasFinalizer, setFinalizer } from "#kube/finalizer";
import { writeShare } from "#runtime/status";
import { OwnCluster } from "../kinds.js";
import type { Hosting } from "../part.js";
import { MAX_PROBLEM, printable } from "../printable.js";
import { BLOCK, blockCreation, destroyCloudResources } from "./cloud-resources.js";
import { ValidatingWebhooks } from "./webhooks.js";

const OPT_IN = "berth.dev/cleanup-cloud-resources";
const FINALIZER = "berth.dev/cloud-resources";
const DESTROYED = "CloudResourcesDestroyed";
const FIRST_RECHECK_MS = 500;
const MAX_RECHECK_MS = 30_000;

/** Said beforehand, since no controller may be left to say it, as when the whole namespace is deleted. */
const ARMED: Verdict = {
  ok: false,
  reason: "NotDeleted",
  message:
    "deleting this object will delete the guest's load balancers and volumes. " +
    `If no controller runs here by then, remove the finalizer ${FINALIZER}`,
};

const isOptedIn = (cluster: HostedCluster | undefined) =>
  cluster?.metadata.annotations?.[OPT_IN]?.trim().toLowerCase() === "true";

const waiting = (reason: string, why: string): Verdict => ({
  ok: false,
  reason,
  message: `To delete this object without waiting, remove its annotation ${OPT_IN}. ${printable(why, MAX_PROBLEM)}`,
});

/** With the opt-in, holds a deleted HostedCluster until its guest's load balancers and volumes are gone. */
export function cleanUpOnDeletion({ context, guest, cluster, hold, onChange }: Hosting): void {
  const client = guest.client.with({
    beforeWrite() {
      context.signal.throwIfAborted();
      if (hold()?.reason !== "Deleting" || !isOptedIn(cluster())) throw new Error("the clean-up was called off");
    },
  });

  async function destroy(): Promise<Verdict> {
    const held = hold();
    if (held && held.reason !== "Deleting") return waiting(held.reason, `The clean-up waits: ${held.message}`);
    try {
      const wasBlocked = await blockCreation(client);
      const { remaining, errors } = await destroyCloudResources(client);
      if (errors.length > 0) return waiting("ErrorOccurred", `Cannot delete ${someOf(errors, "; ")}`);
      // The block takes a moment to work, so only a later look counts.
      if (remaining.length > 0 || !wasBlocked)
        return waiting("RemainingCloudResources", `Remaining: ${someOf(remaining, ", ") || "a last check"}`);
      return { ok: true, reason: DESTROYED, message: "the guest has no load balancers or volumes left" };
    } catch (error) {
      return waiting("ErrorOccurred", `The clean-up failed: ${messageOf(error)}`);
    }
  }

  const show = (on: HostedCluster, verdict: Verdict | undefined) =>
    writeShare(
      context,
      OwnCluster,
      on,
      { manager: "berth-hosted-clean-up", fields: {}, verdicts: { [DESTROYED]: verdict } },
      ({ reason }) => reason === "ErrorOccurred",
    );

  async function callOff(now: HostedCluster): Promise<void> {
    await guest.client.delete(ValidatingWebhooks, BLOCK).catch((error) => {
      const message = `delete the guest's ${ValidatingWebhooks.kind} ${BLOCK.name}, if it has one: ${messageOf(error)}`;
      context.events.warn(OwnCluster, now.metadata, "CleanUpCalledOff", message);
    });
  }

  let recheckAt = 0;
  const queue = context.queue(async () => {
    const now = cluster();
    if (!now) return;
    const { deletionTimestamp } = now.metadata;
    const isHeld = hasFinalizer(now, FINALIZER);
    const hang = (held: boolean) => setFinalizer(context.client, OwnCluster, now, FINALIZER, held);
    if (!deletionTimestamp) return isHeld === isOptedIn(now) ? show(now, isHeld ? ARMED : undefined) : hang(!isHeld);
    if (!isHeld) return;
    if (findCondition(now, DESTROYED)?.status === "True") return hang(false);
    if (!isOptedIn(now)) return callOff(now).then(() => hang(false));

    if (Date.now() >= recheckAt) {
      const verdict = await destroy();
      const latest = cluster();
      if (latest && latest.metadata.uid === now.metadata.uid) await show(latest, verdict);
      const elapsed = Date.now() - Date.parse(deletionTimestamp);
      recheckAt = Date.now() + Math.min(MAX_RECHECK_MS, Math.max(FIRST_RECHECK_MS, elapsed / 4));
    }
    return { requeueAfterMs: recheckAt - Date.now() };
  }, "hosted-clean-up");
  context.on(OwnCluster, () => queue.add(""));
  onChange(() => {
    recheckAt = 0;
    queue.add("");
  });
}
