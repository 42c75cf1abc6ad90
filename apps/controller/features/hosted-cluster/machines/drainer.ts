import pMap from "p-map";
import type { Machine } from "#capi/kinds";
import type { Client } from "#kube/client";
import { ApiError, isConflict } from "#kube/errors";
import { Node } from "#kube/kinds";
import { keyOf } from "#kube/object";
import { Pod } from "#kube/pods";
import { GuestNode } from "../kinds.js";
import type { Hosting, Part } from "../part.js";
import { CORDON_MANAGER, CORDONED, hasOwnCordon } from "./cordon.js";
import {
  APPLIED_DRAIN,
  DESIRED_DRAIN,
  DRAIN_MESSAGE,
  DRAIN_STARTED,
  DRAIN_STATE,
  drainSecondsOf,
  NO_PROGRESS,
  pendingRequest,
  podsInTheWay,
  progressOf,
  startOf,
  verbOf,
} from "./drain.js";
import { annotationOf, machineRoster, OwnMachine } from "./roster.js";
import { printable } from "../printable.js";
import { type Annotations, annotate, gated, type Outcome } from "../work.js";

const EVICTIONS_AT_ONCE = 4;

/** Gives the cause if the API server refuses. */
async function evict({ guest, active }: Hosting, { metadata }: Pod): Promise<string | undefined> {
  if (metadata.deletionTimestamp || !active()) return undefined;
  try {
    await guest.client.evict(Pod, metadata);
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return isConflict(error) ? undefined : printable(error.causes[0] ?? error.message);
  }
}

const cordon = (client: Client, node: Node, notes: Annotations) =>
  annotate(
    client.with({ name: CORDON_MANAGER }),
    Node,
    node,
    { ...notes, [CORDONED]: "true" },
    { unschedulable: true },
  );

function uncordon(client: Client, node: Node, request: string | undefined): Promise<Node> {
  const done = { ...NO_PROGRESS, [APPLIED_DRAIN]: request, [CORDONED]: undefined };
  return annotate(client, Node, node, done, hasOwnCordon(node) ? { unschedulable: null } : undefined);
}

/** One round of evictions. It waits for no pod, so a long drain holds no worker. */
async function drain(hosting: Hosting, found: Node, request: string, machine: Machine | undefined): Promise<Outcome> {
  const { client } = hosting.guest;
  const start = startOf(found, request, Date.now());
  // Without the last acknowledgement, going back to that request is a request too.
  const begun = { [DRAIN_STARTED]: start.note, [APPLIED_DRAIN]: undefined };
  const node = await (found.spec?.unschedulable ? annotate(client, Node, found, begun) : cordon(client, found, begun));

  const pods = await client.list(Pod, { fieldSelector: `spec.nodeName=${node.metadata.name}` });
  const left = await pMap(
    podsInTheWay(node, pods, Date.now()),
    async (pod) => ({ pod: keyOf(pod.metadata), refusal: await evict(hosting, pod) }),
    { concurrency: EVICTIONS_AT_ONCE },
  );
  if (!hosting.active()) return {};
  if (left.length === 0) {
    await annotate(client, Node, node, { ...NO_PROGRESS, [APPLIED_DRAIN]: request });
    return {};
  }
  const { state, message, retryMs } = progressOf(left, Date.now() - start.at, drainSecondsOf(machine));
  await annotate(client, Node, node, { [DRAIN_STATE]: state, [DRAIN_MESSAGE]: message });
  return { problem: state === "Failed" ? message : undefined, requeueAfterMs: retryMs };
}

const hasWork = (node: Node | undefined) =>
  node !== undefined && Boolean(pendingRequest(node) ?? annotationOf(node, DRAIN_STATE));

/** Drains and uncordons the Nodes that ask for it. */
export const drainer: Part = {
  name: "drainer",
  home: { watches: [OwnMachine], permissions: [] },
  guest: {
    watches: [GuestNode],
    permissions: [
      { kind: Node, verbs: ["patch"] },
      { kind: Pod, verbs: ["list"] },
      { kind: Pod, subresource: "eviction", verbs: ["create"] },
    ],
  },
  start(hosting) {
    const { context, guest } = hosting;
    const roster = context.use(machineRoster);
    const nodes = guest.cache(GuestNode);
    const serve = gated(
      hosting,
      (name) => `drainer ${name}`,
      async (name, cluster) => {
        // An eviction cannot be taken back, so a cache's word is not enough for one.
        const node = hasWork(nodes.get(name)) ? await guest.client.get(Node, { name }) : undefined;
        if (!node || !hosting.active()) return {};
        const request = pendingRequest(node);
        const verb = verbOf(request);
        if (request && verb === "drain") return drain(hosting, node, request, roster.ofNode(cluster, name));

        const invalid = {
          [DRAIN_STATE]: "Invalid",
          [DRAIN_MESSAGE]: `${DESIRED_DRAIN} must be drain-ID or uncordon-ID`,
        };
        if (verb === "uncordon") await uncordon(guest.client, node, request);
        else await annotate(guest.client, Node, node, { ...NO_PROGRESS, ...(request && invalid) });
        return {};
      },
    );
    const queue = context.queue(serve, "hosted-drainer");
    nodes.onChange((name, now, before) => {
      const isNews =
        hasWork(now) !== hasWork(before) || (now && pendingRequest(now)) !== (before && pendingRequest(before));
      if (isNews) queue.add(name);
    });
    hosting.onChange(() => {
      for (const { metadata } of nodes.values()) queue.add(metadata.name);
    });
  },
};
