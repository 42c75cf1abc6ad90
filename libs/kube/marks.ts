// Labels, annotations and taints are all "marks" here: a value under a key such as `label:team` or `taint:gpu:NoSchedule`.
import type { Client } from "./client.js";
import { Node } from "./kinds.js";
import { sameJson } from "./same.js";

export type Marks = Record<string, string>;

/** For each mark that berth has set on a node: that value, and the one that was there before. */
export type MarkRecord = Record<string, { set: string; was?: string }>;

export function marksOf(
  labels: Marks = {},
  annotations: Marks = {},
  taints: { key: string; value?: string; effect: string }[] = [],
): Marks {
  return Object.fromEntries([
    ...Object.entries(labels).map(([key, value]) => [`label:${key}`, value]),
    ...Object.entries(annotations).map(([key, value]) => [`annotation:${key}`, value]),
    ...taints.map(({ key, effect, value = "" }) => [`taint:${key}:${effect}`, value]),
  ]);
}

export interface Step {
  /** What to record before the node is changed. It covers both the old marks and the new. */
  during: MarkRecord;
  /** Undefined removes a mark. */
  changes: Record<string, string | undefined>;
  after: MarkRecord;
}

export const marksOn = ({ metadata, spec }: Node): Marks =>
  marksOf(metadata.labels, metadata.annotations, spec?.taints);

/** How to give a node the wanted marks, and take back those that berth set and no longer wants. */
export function stepTo(wanted: Marks, present: Marks, recorded: MarkRecord): Step {
  const step: Step = { during: { ...recorded }, changes: {}, after: {} };
  for (const [key, set] of Object.entries(wanted)) {
    step.after[key] = { set, was: key in recorded ? recorded[key]?.was : present[key] };
    step.during[key] ??= { set, was: present[key] };
    if (present[key] !== set) step.changes[key] = set;
  }
  for (const [key, { set, was }] of Object.entries(recorded)) {
    if (!(key in wanted) && present[key] === set && was !== set) step.changes[key] = was;
  }
  return step;
}

/** The merge patch that makes the changes. It fails if the node has changed since. */
function patchFor({ metadata, spec }: Node, changes: Step["changes"]): object {
  const under = (prefix: string) =>
    Object.entries(changes).flatMap(([key, value]) =>
      key.startsWith(prefix) ? [[key.slice(prefix.length), value ?? null] as const] : [],
    );
  const taints = new Map(under("taint:"));
  const untouched = (spec?.taints ?? []).filter(({ key, effect }) => !taints.has(`${key}:${effect}`));
  const added = [...taints].flatMap(([name, value]) =>
    value === null ? [] : { key: name.split(":")[0], effect: name.split(":")[1], value: value || undefined },
  );
  return {
    metadata: {
      resourceVersion: metadata.resourceVersion,
      labels: Object.fromEntries(under("label:")),
      annotations: Object.fromEntries(under("annotation:")),
    },
    spec: taints.size > 0 ? { taints: [...untouched, ...added] } : undefined,
  };
}

/**
 * Takes the step, and says whether it changed the node. `save` must keep the record where the node's kubelet cannot
 * write, or that could have any taint removed.
 */
export async function takeStep(
  client: Client,
  node: Node,
  { during, changes, after }: Step,
  { recorded, save }: { recorded: MarkRecord; save: (marks: MarkRecord) => Promise<unknown> },
): Promise<boolean> {
  const { name, resourceVersion } = node.metadata;
  if (Object.keys(changes).length > 0) {
    if (!sameJson(during, recorded)) await save(during);
    await client.patch(Node, { name }, patchFor(node, changes));
    if (!sameJson(after, during)) await save(after);
    return true;
  }
  // A mark is forgotten only on the word of the Node as it really is.
  if (!sameJson(after, recorded) && (await client.get(Node, { name }))?.metadata.resourceVersion === resourceVersion)
    await save(after);
  return false;
}
