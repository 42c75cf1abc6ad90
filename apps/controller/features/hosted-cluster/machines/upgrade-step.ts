// One node's way through an upgrade, once its MachineSet has given it a turn.
import type { Machine } from "#capi/kinds";
import type { Node } from "#kube/kinds";
import { isFinished, type Pod } from "#kube/pods";
import { isReady } from "#sites/kinds";
import { isDrained } from "./drain.js";
import { annotationOf } from "./roster.js";
import { POD_VERSION } from "./upgrade-objects.js";
import type { Annotations } from "../work.js";

/** These two are on the Node for the image, and on the Machine as berth's own record, which no kubelet can write. */
export const DESIRED_CONFIG = "berth.dev/desiredConfig";
export const CURRENT_CONFIG = "berth.dev/currentConfig";
export const STATE = "berth.dev/state";
export const REASON = "berth.dev/reason";

/** A pod that fails at once is not made again in a tight loop. */
const MIN_POD_LIFE_MS = 5000;

export type Step =
  | { do: "annotateNode" | "annotateMachine"; annotations: Annotations }
  | { do: "createPod" | "deletePod" }
  | { do: "wait"; ms?: number };

export const isDegraded = (node: Node): boolean => annotationOf(node, STATE)?.toLowerCase() === "degraded";

export const saysDone = (node: Node, version: string): boolean =>
  annotationOf(node, CURRENT_CONFIG) === version && annotationOf(node, STATE)?.toLowerCase() === "done";

export function nextStep(version: string, machine: Machine, node: Node, pod: Pod | undefined, now: number): Step {
  const isRecorded = annotationOf(machine, CURRENT_CONFIG) === version;
  if (pod && (isRecorded || annotationOf(pod, POD_VERSION) !== version)) return { do: "deletePod" };
  if (isRecorded) return { do: "wait" };

  // What the Node said before the order does not count, so it is wiped before the order is recorded.
  const isOrdered = annotationOf(machine, DESIRED_CONFIG) === version;
  if (annotationOf(node, DESIRED_CONFIG) !== version || (!isOrdered && annotationOf(node, STATE)))
    return { do: "annotateNode", annotations: { [DESIRED_CONFIG]: version, [STATE]: undefined, [REASON]: undefined } };
  if (!isOrdered)
    return { do: "annotateMachine", annotations: { [DESIRED_CONFIG]: version, [CURRENT_CONFIG]: undefined } };

  if (saysDone(node, version))
    return isReady(node) && !isDrained(node)
      ? { do: "annotateMachine", annotations: { [DESIRED_CONFIG]: undefined, [CURRENT_CONFIG]: version } }
      : { do: "wait" };
  // A failed node keeps its pod, for the log.
  if (isDegraded(node)) return { do: "wait" };
  if (!pod) return { do: "createPod" };
  if (!isFinished(pod)) return { do: "wait" };
  const ms = Date.parse(pod.metadata.creationTimestamp ?? "") + MIN_POD_LIFE_MS - now;
  return ms > 0 ? { do: "wait", ms } : { do: "deletePod" };
}
