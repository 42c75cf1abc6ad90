import type { Node } from "#kube/kinds";
import type { Reconcile, WorkQueue } from "#kube/queue";
import { sameJson } from "#kube/same";
import type { Context } from "#runtime/feature";
import { isReady } from "#sites/kinds";

const BURST_MS = 50;
const MS_PER_NODE = 0.2;

/**
 * A queue for passes that each read every node. Changes are gathered for longer in a larger cluster, so that the
 * passes take the same small share of a core however many nodes report at once.
 */
export function pacedQueue(
  context: Context,
  nodes: () => number,
  pass: Reconcile,
  name?: string,
): Pick<WorkQueue, "add"> {
  const queue = context.queue(pass, name);
  return { add: (key) => queue.addAfter(key, BURST_MS + nodes() * MS_PER_NODE) };
}

const aboutRollouts = (node: Node | undefined) => node && [node.metadata.labels, node.spec?.taints, isReady(node)];

export const mattersToRollouts = (now: Node | undefined, before: Node | undefined): boolean =>
  !sameJson(aboutRollouts(now), aboutRollouts(before));
