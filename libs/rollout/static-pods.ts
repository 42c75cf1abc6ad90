import type { NodeState } from "#api/kinds";
import type { Node } from "#kube/kinds";
import type { Pod } from "#kube/pods";
import { matches } from "#kube/selector";
import { isReady } from "#sites/kinds";
import type { Member } from "./plan.js";
import { availableAt, problemOf } from "./pods.js";
import { approver, type Policy, parseBudget } from "./policy.js";
import {
  ATTEMPT_ANNOTATION,
  attemptOf,
  isOnTrial,
  type Order,
  type Report,
  revisionIn,
  type StaticPodSet,
} from "./static-kinds.js";

/** All that is known of one node, for one set. */
export interface Host {
  node: Node;
  /** Why its agent cannot take an order. */
  hindrance?: string;
  order?: Order;
  report?: Report;
  /** The mirror pod. */
  pod?: Pod;
}

export const staticPolicyOf = ({ spec }: StaticPodSet): Policy => ({
  manual: spec.rollout === "Manual",
  budget: parseBudget(spec.maxUnavailable) ?? { nodes: 1 },
});

export const isSelected = ({ spec }: StaticPodSet, { metadata }: Node): boolean =>
  matches(spec.nodeSelector, metadata.labels);

/** The node of a set's mirror pod. Anyone can give a pod the label, so its place must be right too. */
export function mirroredNode(set: StaticPodSet, { metadata, spec: { nodeName } }: Pod): string | undefined {
  const isMirror = metadata.namespace === set.spec.namespace && metadata.name === `${set.metadata.name}-${nodeName}`;
  return isMirror ? nodeName : undefined;
}

export function hindranceOf(state: NodeState | undefined, agentAlive: boolean): string | undefined {
  if (!agentAlive) return "its agent is not running";
  return state?.status?.staticPods ? undefined : "its agent has no --static-pod-dir";
}

/** The mirror pod, unless it is that of an earlier manifest. */
const podOf = ({ pod, report }: Host) =>
  pod?.metadata.annotations?.[ATTEMPT_ANNOTATION] === report?.attempt ? pod : undefined;

/** When the pod on trial will have been Ready for long enough. */
export const confirmedAt = ({ spec }: StaticPodSet, host: Host): number =>
  isOnTrial(host.report) && isReady(host.node) ? availableAt(podOf(host), spec.minReadySeconds ?? 10) : Infinity;

/**
 * The verdict on the attempt that a node has under way, whatever the set's revision is by now. Only the agent can
 * call it overdue, since its saying so shows that the pod's status has had a way to arrive.
 */
export function judge(set: StaticPodSet, host: Host, now: number): Order["verdict"] {
  const { report, order } = host;
  const attempt = report?.attempt;
  if (!attempt || !isOnTrial(report)) return undefined;
  if (order?.verdict?.attempt === attempt) return order.verdict;
  const readyAt = confirmedAt(set, host);
  if (readyAt <= now) return { attempt };
  if (readyAt < Infinity || !isReady(host.node)) return undefined;

  const pod = podOf(host);
  const problem = pod && problemOf(pod);
  if (problem?.hopeless) return { attempt, failure: problem.text };
  if (report.state !== "Overdue") return undefined;
  const cause = pod ? problem?.text : "the kubelet shows no such pod; check its log and its staticPodPath";
  return { attempt, failure: ["not Ready within timeoutSeconds", cause].filter(Boolean).join(": ") };
}

/** Gives a selected node's part in the rollout of `revision`. */
export function staticMember(set: StaticPodSet, revision: string): (host: Host) => Member {
  const attempt = attemptOf(revision, set.spec.retry);
  const isApproved = approver(staticPolicyOf(set), set.metadata, revision);
  return (host) => {
    const { node, hindrance, order, report } = host;
    const { name } = node.metadata;
    const pod = podOf(host);
    const has = revisionIn(report?.attempt) === revision;
    const verdict = isOnTrial(report) && order?.verdict?.attempt === report?.attempt ? order?.verdict : undefined;
    const installed = has && (report?.state === "Installed" || (verdict !== undefined && !verdict.failure));
    const failure =
      (report?.failed?.attempt === attempt ? report.failed.message : undefined) ??
      (verdict?.attempt === attempt ? verdict.failure : undefined);
    // An agent that is only restarting still has its pod on trial, and so its place in the budget.
    const begun = has && !verdict?.failure;
    const online = isReady(node) && (begun || (!hindrance && report?.state !== "Removed"));
    const ordered = online && order?.install?.attempt === attempt;
    const trouble = report?.problem ?? (pod && problemOf(pod)?.text) ?? (begun ? undefined : hindrance);
    return {
      name,
      online,
      progress: installed ? "Updated" : failure ? "Failed" : begun || ordered ? "Updating" : "Outdated",
      down: report?.attempt !== undefined && availableAt(pod, 0) === Infinity,
      approved: isApproved(name),
      detail: (installed ? undefined : failure) ?? (isReady(node) ? trouble : "not Ready"),
    };
  };
}
