import { NodeState } from "#api/kinds";
import type { WorkQueue } from "#kube/queue";
import { sameJson } from "#kube/same";
import type { Order } from "#rollout/static-kinds";
import type { Context } from "#runtime/feature";

/** The orders in the NodeStates, ahead of the cache: one that has just been given already counts against the budget. */
export class Orders {
  private readonly byNode = new Map<string, Map<string, Order>>();
  private readonly writes: WorkQueue;

  constructor(private readonly context: Context) {
    this.writes = context.queue((node) => this.write(node), "static-pod-set-nodes");
    context.on(NodeState, (node, now, before) => {
      if (!now) return void this.byNode.delete(node);
      if (!before) this.byNode.set(node, new Map(now.spec.staticPods?.map((order) => [order.name, order])));
      else if (!sameJson(now.spec.staticPods, before.spec.staticPods)) this.writes.add(node);
    });
  }

  get(node: string, set: string): Order | undefined {
    return this.byNode.get(node)?.get(set);
  }

  set(node: string, set: string, order: Order | undefined): void {
    if (sameJson(order, this.get(node, set))) return;
    if (order) this.byNode.get(node)?.set(set, order);
    else this.byNode.get(node)?.delete(set);
    this.writes.add(node);
  }

  isStored(node: string, set: string): boolean {
    const stored = this.context.cache(NodeState).get(node)?.spec.staticPods;
    return sameJson(
      this.get(node, set),
      stored?.find(({ name }) => name === set),
    );
  }

  private async write(name: string): Promise<void> {
    const state = this.context.cache(NodeState).get(name);
    const orders = [...(this.byNode.get(name)?.values() ?? [])].sort((a, b) => (a.name < b.name ? -1 : 1));
    if (!state || sameJson(orders, state.spec.staticPods ?? [])) return;
    await this.context.client.patch(NodeState, { name }, { spec: { staticPods: orders.length > 0 ? orders : null } });
  }
}
