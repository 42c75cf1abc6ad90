import { Machine } from "#capi/kinds";
import { someOf } from "#kube/conditions";
import { Node } from "#kube/kinds";
import { type MarkRecord, marksOn, stepTo, takeStep } from "#kube/marks";
import { GuestNode } from "../kinds.js";
import type { Part } from "../part.js";
import { marksFor, RECORD, recordOn } from "./machine-marks.js";
import { machineRoster, nodeNameOf, OwnMachine } from "./roster.js";
import { annotate, gated, isBehind, superseded } from "../work.js";

/** Keeps each Node's labels and taints in step with its Machine. */
export const node: Part = {
  name: "node",
  home: { watches: [OwnMachine], permissions: [{ kind: Machine, local: true, verbs: ["patch"] }] },
  guest: { watches: [GuestNode], permissions: [{ kind: Node, verbs: ["patch"] }] },
  start(hosting) {
    const { context, guest } = hosting;
    const roster = context.use(machineRoster);
    const nodes = guest.cache(GuestNode);
    const sync = gated(
      hosting,
      (name) => `node ${name}`,
      async (name, cluster) => {
        const node = nodes.get(name);
        const claimants = roster.claimantsOf(cluster, name);
        let [machine] = claimants;
        if (!node || !machine) return {};
        if (claimants.length > 1) {
          const names = someOf(claimants.map(({ metadata }) => metadata.name).sort(), ", ");
          return { problem: `it is the status.nodeRef of several Machines: ${names}` };
        }

        const { uid } = node.metadata;
        const recorded = recordOn(machine, uid);
        const { wanted, problem } = marksFor(machine, recorded);
        const save = async (marks: MarkRecord) => {
          const record = { [RECORD]: JSON.stringify({ uid, marks }) };
          machine &&= await annotate(context.client, context.cache(OwnMachine).kind, machine, record);
        };
        const step = stepTo(wanted, marksOn(node), recorded);
        if (!isBehind(node, machine) && (await takeStep(guest.client, node, step, { recorded, save })))
          superseded.add(node);
        return { problem: problem && `on the Machine ${machine.metadata.name}, ${problem}` };
      },
    );
    const queue = context.queue(sync, "hosted-node");
    nodes.onChange((name) => queue.add(name));
    context.on(OwnMachine, (_key, now, before) => {
      for (const name of [nodeNameOf(now), nodeNameOf(before)]) if (name) queue.add(name);
    });
    hosting.onChange(() => {
      for (const { metadata } of nodes.values()) queue.add(metadata.name);
    });
  },
};
