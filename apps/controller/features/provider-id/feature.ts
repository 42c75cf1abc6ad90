import { NodeState } from "#api/kinds";
import { PROVIDER_ID_CONDITION } from "#api/names";
import { IdIndex } from "#identity/id-index";
import { MOST_NAMED } from "#identity/rules";
import { condition, findCondition, type Verdict } from "#kube/conditions";
import { Node } from "#kube/kinds";
import { type Context, defineFeature } from "#runtime/feature";
import { presetFlag, switchFlag, wholeNumber } from "#runtime/flags";
import { decide, reportedID } from "./decide.js";
import { providerIdNodes } from "./metrics.js";
import { Writer } from "./writer.js";

export const providerId = defineFeature({
  name: "provider-id",
  description: "Sets each Node's empty spec.providerID to what its agent reports",
  privileged: true,
  workers: 4,
  flags: {
    adoptDetectedProviderIds: switchFlag("Also set provider IDs that agents detect, not only those from a template"),
    providerIdSettleSeconds: presetFlag(
      "n",
      "How long a provider ID waits for a clone to report it too, before it is set",
      "10",
      wholeNumber(0, 3600),
    ),
  },
  watches: [Node, NodeState],
  permissions: [
    { kind: Node, verbs: ["patch"] },
    { kind: NodeState, subresource: "status", verbs: ["patch"] },
  ],
  start(context, { adoptDetectedProviderIds: adopt, providerIdSettleSeconds }) {
    const rivals = { held: new IdIndex(), proposed: new IdIndex() };
    const queue = context.queue(async (name) => {
      const node = context.cache(Node).get(name);
      const state = context.cache(NodeState).get(name);
      const { write, verdict } = decide(node, state, rivals, adopt);
      const isOurs = writer.hasSent(name) || findCondition(state, PROVIDER_ID_CONDITION)?.reason === "Set";
      const set = verdict?.ok && isOurs && { ok: true, reason: "Set", message: `berth set ${node?.spec?.providerID}.` };
      // A refusal must stop the write at once. A success is remembered until the condition records it.
      if (!write && !set) writer.forget(name);
      if (node && state) await show(write ? writer.want(name, write) : set || verdict, node, state, context);
      if (set) writer.forget(name);
    });
    const settleMs = providerIdSettleSeconds * 1000;
    const writer = new Writer(context, { adopt, settleMs, onFailure: (name) => queue.add(name) });

    const track = (index: IdIndex, name: string, now: string | undefined, before: string | undefined) => {
      queue.add(name);
      if (now === before) return;
      index.set(name, now);
      for (const id of [now, before]) {
        if (index.nodesWith(id).size > MOST_NAMED + 1) continue;
        for (const other of rivals.proposed.nodesWith(id)) queue.add(other);
      }
    };
    context.on(Node, (name, now, before) => track(rivals.held, name, now?.spec?.providerID, before?.spec?.providerID));
    context.on(NodeState, (name, now, before) => track(rivals.proposed, name, reportedID(now), reportedID(before)));

    context.collect(providerIdNodes, (report) => {
      for (const state of context.cache(NodeState).values()) {
        const reason = findCondition(state, PROVIDER_ID_CONDITION)?.reason;
        if (reason) report(1, { reason });
      }
    });
  },
});

async function show(verdict: Verdict | undefined, node: Node, state: NodeState, context: Context): Promise<void> {
  const before = findCondition(state, PROVIDER_ID_CONDITION);
  // The verdict does not depend on the spec, so it takes no generation, and a change of pools costs no write.
  const now = verdict && condition({ metadata: {}, status: state.status }, PROVIDER_ID_CONDITION, verdict, Date.now());
  if (now?.reason === before?.reason && now?.message === before?.message) return;
  const { name, resourceVersion } = state.metadata;
  const conditions = [...(state.status?.conditions ?? []).filter((other) => other !== before), ...(now ? [now] : [])];
  const patch = { metadata: { resourceVersion }, status: { conditions } };
  await context.client.patch(NodeState, { name }, patch, { subresource: "status" });
  if (now?.status === "False" && now.reason !== "Waiting" && now.reason !== before?.reason)
    context.events.warn(Node, node.metadata, `ProviderID${now.reason}`, now.message);
}
