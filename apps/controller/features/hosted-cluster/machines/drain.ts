import type { Machine } from "#capi/kinds";
import { someOf, timestamp } from "#kube/conditions";
import { durationMs } from "#kube/duration";
import type { Node } from "#kube/kinds";
import { controllerOf } from "#kube/object";
import { isFinished, isMirror, type Pod } from "#kube/pods";
import { readinessOf } from "#sites/kinds";
import { annotationOf } from "./roster.js";
import { isOfUpgrade } from "./upgrade-objects.js";
import type { Annotations } from "../work.js";

export const DESIRED_DRAIN = "berth.dev/desiredDrain";
export const APPLIED_DRAIN = "berth.dev/lastAppliedDrain";
/** `Draining`, `Failed` or `Invalid`, until the request is done. */
export const DRAIN_STATE = "berth.dev/drainState";
export const DRAIN_MESSAGE = "berth.dev/drainMessage";
/** `TIME REQUEST`, so that a restart does not reset the timeout and a new request does. */
export const DRAIN_STARTED = "berth.dev/drainStarted";

export const NO_PROGRESS: Annotations = {
  [DRAIN_STATE]: undefined,
  [DRAIN_MESSAGE]: undefined,
  [DRAIN_STARTED]: undefined,
};

const SILENT_NODE_WAIT_MS = 300_000;
const MIN_RETRY_MS = 250;
const MAX_RETRY_MS = 10_000;

/** The request that has not been carried out, exactly as it was written. */
export const pendingRequest = (node: Node): string | undefined =>
  annotationOf(node, DESIRED_DRAIN) === annotationOf(node, APPLIED_DRAIN) || !annotationOf(node, DESIRED_DRAIN)
    ? undefined
    : node.metadata.annotations?.[DESIRED_DRAIN];

export const verbOf = (request: string | undefined): string | undefined => request?.split("-")[0]?.trim().toLowerCase();

/** Whether the node is out of service, or about to be, by a request. */
export const isDrained = (node: Node): boolean =>
  verbOf(annotationOf(node, DESIRED_DRAIN)) === "drain" || pendingRequest(node) !== undefined;

export function startOf(node: Node, request: string, now: number): { at: number; note: string } {
  const note = node.metadata.annotations?.[DRAIN_STARTED] ?? "";
  const [time = ""] = note.split(" ");
  const at = Date.parse(time);
  return note === `${time} ${request}` && at <= now ? { at, note } : { at: now, note: `${timestamp(now)} ${request}` };
}

/** As in Cluster API, none or zero means no limit. */
export const drainSecondsOf = (machine: Machine | undefined): number =>
  (machine?.spec.deletion?.nodeDrainTimeoutSeconds ?? durationMs(machine?.spec.nodeDrainTimeout) / 1000) || Infinity;

/** The pods that must go before the node counts as drained. */
export function podsInTheWay(node: Node, pods: Pod[], now: number): Pod[] {
  const isSilent = readinessOf(node) === "Unknown";
  return pods.filter((pod) => {
    const { deletionTimestamp = "" } = pod.metadata;
    const stays = isMirror(pod) || controllerOf(pod)?.kind === "DaemonSet" || isOfUpgrade(pod);
    // No kubelet is there to confirm that it has stopped.
    const isAbandoned = isSilent && now - Date.parse(deletionTimestamp) > SILENT_NODE_WAIT_MS;
    return !stays && !isFinished(pod) && !isAbandoned;
  });
}

/** A drain that runs out of time has failed, but is tried on: going ahead would break the disruption budgets. */
export function progressOf(
  left: { pod: string; refusal?: string }[],
  elapsedMs: number,
  limitSeconds: number,
): { state: "Draining" | "Failed"; message: string; retryMs: number } {
  const refused = left.flatMap(({ pod, refusal }) => (refusal ? `${pod} (${refusal})` : []));
  const stopping = left.flatMap(({ pod, refusal }) => (refusal ? [] : pod));
  const waiting = `waiting for ${someOf([...refused.sort(), ...stopping.sort()], ", ", 3)}`;
  const retryMs = Math.min(MAX_RETRY_MS, Math.max(MIN_RETRY_MS, elapsedMs / 4));
  const leftMs = limitSeconds * 1000 - elapsedMs;
  return leftMs > 0
    ? { state: "Draining", message: waiting, retryMs: Math.min(retryMs, leftMs) }
    : { state: "Failed", message: `not drained within the Machine's ${limitSeconds} s, and still ${waiting}`, retryMs };
}
