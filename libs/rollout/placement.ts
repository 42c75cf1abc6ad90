// Which nodes Kubernetes gives a DaemonSet's pod to. A node whose pod has just been deleted is known only by this.
import type { V1NodeSelectorRequirement, V1NodeSelectorTerm, V1PodSpec, V1Toleration } from "@kubernetes/client-node";
import type { Node } from "#kube/kinds";
import { tolerates } from "#kube/pods";
import { matches } from "#kube/selector";

export type Placement = Pick<V1PodSpec, "nodeName" | "nodeSelector" | "affinity" | "tolerations" | "hostNetwork">;

const builtIn = (effect: string, ...keys: string[]): V1Toleration[] =>
  keys.map((key) => ({ key: `node.kubernetes.io/${key}`, operator: "Exists", effect }));

const ALWAYS_TOLERATED = [
  ...builtIn("NoExecute", "not-ready", "unreachable"),
  ...builtIn("NoSchedule", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"),
];
const TOLERATED_ON_HOST_NETWORK = builtIn("NoSchedule", "network-unavailable");

function meets(requirement: V1NodeSelectorRequirement, labels: Record<string, string> = {}): boolean {
  const { key, operator, values = [] } = requirement;
  if (operator === "Gt") return Number(labels[key] || Number.NaN) > Number(values[0]);
  if (operator === "Lt") return Number(labels[key] || Number.NaN) < Number(values[0]);
  return matches({ matchExpressions: [requirement] }, labels);
}

const fits = ({ matchExpressions = [], matchFields = [] }: V1NodeSelectorTerm, { metadata }: Node) =>
  matchExpressions.length + matchFields.length > 0 &&
  matchExpressions.every((requirement) => meets(requirement, metadata.labels)) &&
  matchFields.every((requirement) => meets(requirement, { "metadata.name": metadata.name }));

export function selects({ nodeName, nodeSelector, affinity }: Placement, node: Node): boolean {
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return (
    (!nodeName || nodeName === node.metadata.name) &&
    matches({ matchLabels: nodeSelector }, node.metadata.labels) &&
    (terms?.some((term) => fits(term, node)) ?? true)
  );
}

/** The key of a taint that keeps a new pod off the node. */
export function barringTaint({ tolerations = [], hostNetwork }: Placement, { spec }: Node): string | undefined {
  const all = () => [...tolerations, ...ALWAYS_TOLERATED, ...(hostNetwork ? TOLERATED_ON_HOST_NETWORK : [])];
  return spec?.taints?.find(
    (taint) => taint.effect !== "PreferNoSchedule" && !all().some((toleration) => tolerates(toleration, taint)),
  )?.key;
}
