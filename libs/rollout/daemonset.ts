import { DaemonSet as WholeDaemonSet } from "#kube/apps";
import type { Client } from "#kube/client";
import type { Node } from "#kube/kinds";
import { type Kind, type KubeObject, pickKeys } from "#kube/object";
import type { Pod } from "#kube/pods";
import { isReady } from "#sites/kinds";
import { barringTaint, type Placement, selects } from "./placement.js";
import type { Member } from "./plan.js";
import { availableAt, HASH_LABEL, problemOf } from "./pods.js";
import { approver, type Policy, parseBudget } from "./policy.js";

export const MODE_ANNOTATION = "berth.dev/rollout";
export const BUDGET_ANNOTATION = "berth.dev/max-unavailable";
/** StatefulSets' pods have a revision hash too. */
export const DAEMON_PODS = `${HASH_LABEL},!statefulset.kubernetes.io/pod-name`;

export interface DaemonSet extends KubeObject {
  spec: { minReadySeconds?: number; updateStrategy?: { type?: string }; template: { spec: Placement } };
  status?: { observedGeneration?: number };
}

export const DaemonSet: Kind<DaemonSet> = {
  ...WholeDaemonSet,
  trim({ metadata: { name, namespace, uid, resourceVersion, generation, deletionTimestamp, annotations }, ...rest }) {
    const { minReadySeconds, updateStrategy, template } = rest.spec;
    const { nodeName, nodeSelector, affinity, tolerations, hostNetwork } = template.spec;
    const ours = pickKeys(annotations, (key) => key.startsWith("berth.dev/"));
    return {
      metadata: { name, namespace, uid, resourceVersion, generation, deletionTimestamp, annotations: ours },
      spec: {
        minReadySeconds,
        updateStrategy,
        template: { spec: { nodeName, nodeSelector, affinity, tolerations, hostNetwork } },
      },
      status: { observedGeneration: rest.status?.observedGeneration },
    };
  },
};

export const ControllerRevision: Kind<KubeObject & { revision: number }> = {
  apiVersion: "apps/v1",
  kind: "ControllerRevision",
  plural: "controllerrevisions",
  namespaced: true,
};

export interface Revision {
  hash: string;
  /** When it became the current one. */
  since: number;
}

export const ownerOf = (object: KubeObject | undefined) =>
  object?.metadata.ownerReferences?.find(({ kind, controller }) => controller && kind === DaemonSet.kind);

export const asksForRollout = ({ metadata }: DaemonSet): boolean =>
  metadata.annotations?.[MODE_ANNOTATION] !== undefined;

export function policyOf({ metadata: { annotations = {} }, spec }: DaemonSet): Policy | { problem: string } {
  const wrong = (key: string, rule: string) => ({
    problem: `The annotation ${key} must be ${rule}, not ${JSON.stringify(annotations[key]?.slice(0, 64))}.`,
  });
  const mode = annotations[MODE_ANNOTATION]?.trim().toLowerCase();
  const budget = parseBudget(annotations[BUDGET_ANNOTATION]);
  if (mode !== "auto" && mode !== "manual") return wrong(MODE_ANNOTATION, "Auto or Manual");
  if (!budget) return wrong(BUDGET_ANNOTATION, "a count from 1, or from 1% to 100%");
  if (spec.updateStrategy?.type !== "OnDelete")
    return { problem: "Set spec.updateStrategy.type to OnDelete. Until then Kubernetes rolls the pods out itself." };
  return { manual: mode === "manual", budget };
}

/**
 * The revision that new pods get. Undefined until Kubernetes has seen the DaemonSet's last edit. It is a live read:
 * a cache could hold that edit without its ControllerRevision.
 */
export async function readRevision(client: Client, { metadata, status }: DaemonSet): Promise<Revision | undefined> {
  if (status?.observedGeneration !== metadata.generation) return undefined;
  const all = await client.list(ControllerRevision, { namespace: metadata.namespace, labelSelector: HASH_LABEL });
  const [newest] = all.filter((one) => ownerOf(one)?.uid === metadata.uid).sort((a, b) => b.revision - a.revision);
  const hash = newest?.metadata.labels?.[HASH_LABEL];
  if (!hash) return undefined;
  // Going back to an earlier template renumbers its ControllerRevision, so that one's creation says nothing.
  const writes = newest.metadata.managedFields ?? [];
  return { hash, since: Math.max(0, ...writes.map(({ time }) => Date.parse(time ?? "") || 0)) };
}

/** Until it is scheduled, a DaemonSet's pod names its node in its affinity. */
const nodeOf = ({ spec }: Pod) =>
  spec.nodeName ??
  spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms[0]?.matchFields?.[0]
    ?.values?.[0];

/** When a node's pod began to work, by its kubelet's last word. Kubernetes overwrites Ready, but not this. */
function workedFrom({ status }: Pod): number {
  const starts = (status?.containerStatuses ?? []).map(({ ready, state }) =>
    ready ? Date.parse(state?.running?.startedAt ?? "") : Infinity,
  );
  return starts.length > 0 ? Math.max(...starts) : Infinity;
}

export interface DaemonSurvey {
  members: Member[];
  /** By node, the pods that an update deletes. */
  outdated: Map<string, Pod[]>;
  /** When a pod will have been Ready for long enough. */
  recheckAt: number;
}

/** `pods` are the DaemonSet's own. */
export function surveyDaemonSet(
  { metadata, spec }: DaemonSet,
  seen: { policy: Policy; revision: Revision; nodes: Iterable<Node>; pods: Iterable<Pod>; now: number },
): DaemonSurvey {
  const { minReadySeconds = 0, template } = spec;
  const { revision, now } = seen;
  const isApproved = approver(seen.policy, metadata, revision.hash);
  const podsByNode = new Map<string | undefined, Pod[]>();
  for (const pod of seen.pods) podsByNode.set(nodeOf(pod), [...(podsByNode.get(nodeOf(pod)) ?? []), pod]);

  const survey: DaemonSurvey = { members: [], outdated: new Map(), recheckAt: Infinity };
  for (const node of seen.nodes) {
    const { name } = node.metadata;
    const pods = podsByNode.get(name)?.filter((pod) => !pod.metadata.deletionTimestamp) ?? [];
    // A pod deleted there would not be replaced.
    const taint = barringTaint(template.spec, node);
    if (!selects(template.spec, node) || (taint && !podsByNode.has(name))) continue;

    const old = pods.filter((pod) => pod.metadata.labels?.[HASH_LABEL] !== revision.hash);
    const pod = old[0] ?? pods[0];
    const readyAt = availableAt(pod, minReadySeconds);
    if (readyAt > now) survey.recheckAt = Math.min(survey.recheckAt, readyAt);
    const problem = pod && problemOf(pod)?.text;
    const progress = (): Member["progress"] => {
      if (old.length > 0) return "Outdated";
      if (isReady(node)) return readyAt <= now || problem ? "Updated" : "Updating";
      const lostAt = Date.parse(node.status?.conditions?.[0]?.lastTransitionTime ?? "") || 0;
      if (pod && workedFrom(pod) + minReadySeconds * 1000 <= lostAt) return "Updated";
      return lostAt >= revision.since ? "Updating" : "Outdated";
    };
    if (old.length > 0) survey.outdated.set(name, old);
    survey.members.push({
      name,
      online: isReady(node) && !(taint && old.length > 0),
      progress: progress(),
      down: readyAt > now,
      approved: isApproved(name),
      detail: !isReady(node) ? "not Ready" : taint && old.length > 0 ? `tainted ${taint}` : problem,
    });
  }
  return survey;
}
