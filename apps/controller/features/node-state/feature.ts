import { IPPool, NodeState } from "#api/kinds";
import { agentLeaseRef } from "#api/names";
import { Lease, Node } from "#kube/kinds";
import { keyOf, ownedBy, parseKey } from "#kube/object";
import { sameJson } from "#kube/same";
import { POOL_STATUS, writePoolStatus } from "#ledger/pool-status";
import { ledgerService } from "#ledger/service";
import { type Context, defineFeature } from "#runtime/feature";
import { switchFlag } from "#runtime/flags";
import { AgentLease, Liveness } from "#runtime/liveness";
import { conflictVerdict, withIsolated } from "./conflicts.js";
import { agentUp } from "./metrics.js";
import { Attachment, nodesAffected, type Plan, planPool, plansInForce, poolsFor } from "./planner.js";
import { Probing } from "./probing.js";
import { TimeServers } from "./time-servers.js";

/** Changes on many nodes come in bursts, and each would have every pool planned again. */
const BURST_MS = 20;
/** Planning costs pools times nodes. At this pace it takes a small share of a core, however large the cluster. */
const MEMBERS_PER_MS = 100;

function aboutPools(state: NodeState | undefined) {
  const { segments, findings, onlyPools, nic } = state?.status ?? {};
  return { segments, findings, onlyPools, nic };
}

export const nodeState = defineFeature({
  name: "node-state",
  description: "Tells each node's agent what to serve, and chooses the speakers",
  workers: 8,
  flags: { noDhcp: switchFlag("Allocate addresses, but have no agent answer DHCP") },
  services: [ledgerService],
  watches: [IPPool, Node, NodeState, AgentLease, Attachment],
  permissions: [
    POOL_STATUS,
    { kind: NodeState, verbs: ["create", "patch", "delete"] },
    { kind: Lease, local: true, verbs: ["delete"] },
  ],
  start(context, { noDhcp }) {
    const ledger = context.use(ledgerService);
    const plans = plansInForce(context.cache(NodeState).values());
    const replanSoon = context.queue(async () => {
      for (const { metadata } of context.cache(IPPool).values()) pools.add(keyOf(metadata));
    }, "speakers-sweep");
    const replanAll = () =>
      replanSoon.addAfter("all", BURST_MS + (context.cache(IPPool).size * context.cache(Node).size) / MEMBERS_PER_MS);
    const nodeChanged = (node: string) => {
      // A speaker that is stopping waits only a moment for its relief.
      for (const [key, { speakers }] of plans) if (speakers.includes(node)) pools.add(key);
      replanAll();
    };
    const liveness = new Liveness(nodeChanged);
    context.signal.addEventListener("abort", () => liveness.stop());
    const sources = { context, ledger, liveness, timeServers: new TimeServers(replanAll), noDhcp };

    const probing = new Probing(context, ledger, liveness);

    const nodes = context.queue((name) => writeNodeState(name, plans, probing, context));
    const pools = context.queue(async (key) => {
      const object = context.cache(IPPool).get(key);
      const before = plans.get(key);
      const planned = object && planPool(object, before, sources);
      if (object && !planned) return;
      const plan = planned && { ...planned, generation: object?.metadata.generation };
      if (plan) plans.set(key, plan);
      else plans.delete(key);
      for (const node of nodesAffected(before, plan)) nodes.add(node);
      // A clash between two pools shows on both, and must leave both when one of them changes.
      if (before?.generation !== plan?.generation) replanAll();
      const { conflicts, isolated, reordered, recheckMs } = probing.review(key, object, plans);
      if (!object || !plan) return;
      if (reordered) for (const node of plan.speakers) nodes.add(node);
      const speakers = plan.speakers.length > 0 ? plan.speakers : undefined;
      const verdicts = {
        Served: withIsolated(plan.served, isolated),
        Conflict: conflictVerdict(conflicts),
      };
      await writePoolStatus(context, object, { manager: "berth-node-state", fields: { speakers }, verdicts });
      const waitMs = Math.min(plan.recheckMs ?? Infinity, recheckMs ?? Infinity);
      return { requeueAfterMs: waitMs === Infinity ? undefined : waitMs };
    }, "speakers");

    for (const key of plans.keys()) pools.add(key);
    context.on(IPPool, (key) => pools.add(key));
    ledger.onPoolReviewed((key) => pools.addAfter(key, plans.get(key)?.settings ? 1000 : 0));
    context.on(Attachment, (network) => {
      for (const { key } of ledger.keepers.get(network)?.pools ?? []) pools.add(key);
    });
    context.on(AgentLease, (key, now, before) => liveness.observe(parseKey(key).name, now, !before));
    context.on(Node, (name, now, before) => {
      if (now && before && sameJson(now.metadata.labels, before.metadata.labels)) return;
      nodes.add(name);
      replanAll();
    });
    context.on(NodeState, (name, now, before) => {
      nodes.add(name);
      if (!sameJson(aboutPools(now), aboutPools(before))) nodeChanged(name);
    });

    context.collect(agentUp, (report) => {
      for (const { metadata } of context.cache(Node).values())
        report(Number(liveness.isAlive(metadata.name)), { node: metadata.name });
    });
    context.dump(() => [...context.cache(NodeState).values()]);
  },
});

async function writeNodeState(
  name: string,
  plans: Map<string, Plan>,
  probing: Probing,
  context: Context,
): Promise<void> {
  const node = context.cache(Node).get(name);
  const state = context.cache(NodeState).get(name);
  if (!node) {
    const lease = context.cache(AgentLease).get(keyOf(agentLeaseRef(name, context.namespace)));
    if (lease) await context.client.delete(Lease, agentLeaseRef(name, context.namespace));
    return state && context.client.delete(NodeState, state.metadata);
  }
  const pools = poolsFor(name, plans.values());
  const spec = { pools, probes: probing.ordersFor(name, plans) };
  const ownerReferences = ownedBy(Node, node);
  const stored = { pools: state?.spec.pools, probes: state?.spec.probes };
  if (sameJson(spec, stored) && sameJson(ownerReferences, state?.metadata.ownerReferences)) return;
  await context.client.apply(NodeState, { metadata: { name, ownerReferences }, spec });
}
