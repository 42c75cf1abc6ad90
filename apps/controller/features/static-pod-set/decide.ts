import { type Plan, planRollout } from "#rollout/plan";
import { attemptOf, type Order, type StaticPodSet } from "#rollout/static-kinds";
import { confirmedAt, type Host, isSelected, judge, staticMember, staticPolicyOf } from "#rollout/static-pods";
import { podFor } from "./manifest.js";

export interface Decision {
  /** By node. Undefined withdraws the order. */
  orders: Map<string, Order | undefined>;
  plan?: Plan;
  recheckAt: number;
}

/** An order to remove stays until the agent has answered it, however long the node is away. */
const removal = (name: string, { report }: Host): Order | undefined =>
  report?.state === "Removed" ? undefined : { name, remove: true };

/**
 * Every node's order for one set. Only a deletion that was seen, or a node seen to leave the selector, removes a pod:
 * during a restore a set can be missing, and a Node that has registered again can lack its labels.
 * `revision` is undefined while the template is invalid.
 */
export function decide(
  name: string,
  set: StaticPodSet | undefined,
  revision: string | undefined,
  hosts: Host[],
  now: number,
): Decision {
  const orders: Decision["orders"] = new Map();
  const selected: Host[] = [];
  const deleted = set?.metadata.deletionTimestamp !== undefined;
  let recheckAt = Infinity;
  for (const host of hosts) {
    const { node, order, report } = host;
    if (set && !deleted && isSelected(set, node)) {
      const verdict = judge(set, host, now);
      if (!verdict) recheckAt = Math.min(recheckAt, confirmedAt(set, host));
      orders.set(node.metadata.name, order || report ? { name, verdict } : undefined);
      selected.push({ ...host, order: { name, install: order?.install, verdict } });
    } else if (order?.remove || (set && order) || (deleted && report))
      orders.set(node.metadata.name, removal(name, host));
    else if (order) orders.set(node.metadata.name, { name });
  }
  if (!set || !revision || deleted) return { orders, recheckAt };

  const plan = planRollout(selected.map(staticMember(set, revision)), staticPolicyOf(set).budget);
  const { retry, timeoutSeconds = 300, cutOffSeconds } = set.spec;
  const attempt = attemptOf(revision, retry);
  const manifest = `${JSON.stringify(podFor(set, attempt), undefined, 2)}\n`;
  const install = { attempt, manifest, timeoutSeconds, cutOffSeconds };
  // A halt withdraws the orders that have not been begun. So does going offline, lest all begin at once on return.
  for (const { name: node } of plan.states.Failed.length > 0 ? [] : plan.states.Updating)
    orders.set(node, { ...orders.get(node), name, install });
  return { orders, plan, recheckAt };
}
