import type { Metadata } from "#kube/object";
import type { Budget } from "./plan.js";

/** On what is rolled out: `REVISION:NODE,NODE` or `REVISION:*`. Not on the Node, which its kubelet can write. */
export const APPROVED_ANNOTATION = "berth.dev/approved";
export const EVERY_NODE = "*";

export interface Policy {
  manual: boolean;
  budget: Budget;
}

/** Undefined if it is neither a count nor a percentage. */
export function parseBudget(given: string | number = "10%"): Budget | undefined {
  const [, digits, percent] = /^\s*(\d{1,9})\s*(%?)\s*$/.exec(String(given)) ?? [];
  const size = Number(digits);
  if (percent) return size >= 1 && size <= 100 ? { percent: size } : undefined;
  return size >= 1 ? { nodes: size } : undefined;
}

export function approvedNodes({ annotations }: Metadata, revision: string): Set<string> {
  const [named, ...nodes] = (annotations?.[APPROVED_ANNOTATION] ?? "")
    .toLowerCase()
    .split(/[\s:,]+/)
    .filter(Boolean);
  return new Set(named === revision ? nodes : []);
}

export function approvalOf(revision: string, nodes: Set<string>): string {
  return `${revision}:${nodes.has(EVERY_NODE) ? EVERY_NODE : [...nodes].sort().join()}`;
}

/** Gives the test of whether a node may be updated to `revision`. */
export function approver({ manual }: Policy, metadata: Metadata, revision: string): (node: string) => boolean {
  const nodes = approvedNodes(metadata, revision);
  return (node) => !manual || nodes.has(EVERY_NODE) || nodes.has(node);
}
