// Labels, annotations and taints are all "marks" here: a value under a key such as `label:team` or `taint:gpu:NoSchedule`.
import type { Node } from "#kube/kinds";
import type { Site } from "#sites/kinds";

export type Marks = Record<string, string>;

/** For each mark that berth has set on a node: that value, and the one that was there before. */
export type MarkRecord = Record<string, { set: string; was?: string }>;

const ZONE = "label:topology.kubernetes.io/zone";

function marksOf(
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

/** How to give a node its site's marks, and take back those that berth set and no longer wants. */
export function planMarks({ metadata, spec }: Node, site: Site | undefined, recorded: MarkRecord): Step {
  const present = marksOf(metadata.labels, metadata.annotations, spec?.taints);
  const wanted = marksOf(site?.spec?.labels, site?.spec?.annotations, site?.spec?.taints);
  // A zone that somebody else has given the node is theirs.
  if (
    site &&
    (present[ZONE] === undefined || present[ZONE] === recorded[ZONE]?.set) &&
    recorded[ZONE]?.was === undefined
  )
    wanted[ZONE] ??= site.metadata.name;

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
export function patchFor({ metadata, spec }: Node, changes: Step["changes"]): object {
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
