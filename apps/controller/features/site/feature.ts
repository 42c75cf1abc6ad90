import { NodeState } from "#api/kinds";
import { hasCode, messageOf } from "#kube/errors";
import { Node } from "#kube/kinds";
import { type Context, defineFeature } from "#runtime/feature";
import { presetFlag, wholeNumber } from "#runtime/flags";
import { writeShare } from "#runtime/status";
import { isReady, Site, siteOf } from "#sites/kinds";
import { membersService } from "#sites/members";
import { findStrays } from "./strays.js";
import { RECORD_ANNOTATION, syncNode } from "./sync.js";
import { syncedOf } from "./verdict.js";

/** A site's nodes tend to change together. */
const SETTLE_MS = 100;
const MOST_NAMED = 10;
/** A search for strays goes through every site. */
const STRAYS_MS = 1000;

export const site = defineFeature({
  name: "site",
  aliases: ["nodepool", "nodepool-controller"],
  description: "Keeps each Site's labels, annotations and taints on its nodes",
  privileged: true,
  workers: 8,
  flags: {
    missingSiteSeconds: presetFlag(
      "seconds",
      "How long a node's label may name a missing Site before the Node gets a Warning Event",
      "60",
      wholeNumber(0, 86_400),
    ),
  },
  services: [membersService],
  watches: [Site, Node, NodeState],
  permissions: [
    { kind: Site, subresource: "status", verbs: ["patch"] },
    { kind: Node, verbs: ["patch"] },
    { kind: NodeState, verbs: ["create", "patch"] },
  ],
  start(context, { missingSiteSeconds }) {
    warnOfStrays(context, missingSiteSeconds * 1000);
    const members = context.use(membersService);
    /** Why the API server refuses to change a node. */
    const refusals = new Map<string, string>();

    const sites = context.queue(async (name) => {
      const object = context.cache(Site).get(name);
      if (!object) return;
      const all = members.of(name);
      const notReady = all.filter((node) => !isReady(node)).map(({ metadata }) => metadata.name);
      const refused = all.flatMap(({ metadata }) => refusals.get(metadata.name) ?? []);
      const Synced = syncedOf(object, refused, context.runs);
      const fields = {
        nodes: all.length,
        readyNodes: all.length - notReady.length,
        notReady: notReady.length > 0 ? notReady.slice(0, MOST_NAMED) : undefined,
      };
      await writeShare(context, Site, object, { manager: "berth-site", fields, verdicts: { Synced } });
    }, "site-status");

    const nodes = context.queue(async (name) => {
      const before = refusals.get(name);
      try {
        await syncNode(name, context);
        refusals.delete(name);
      } catch (error) {
        if (!hasCode(error, 422) && !hasCode(error, 403)) throw error;
        refusals.set(name, messageOf(error));
        // An admission policy may change its mind, but an invalid label stays invalid until the Site is edited.
        if (hasCode(error, 403)) throw error;
      } finally {
        const home = siteOf(context.cache(Node).get(name));
        if (home && before !== refusals.get(name)) sites.addAfter(home, SETTLE_MS);
      }
    });

    members.onChange((name) => sites.addAfter(name, SETTLE_MS));
    context.on(Site, (name, now, before) => {
      sites.addAfter(name, SETTLE_MS);
      if (now?.metadata.generation !== before?.metadata.generation)
        for (const { metadata } of members.of(name)) nodes.add(metadata.name);
    });
    context.on(Node, (name, now, before) => {
      if (siteOf(now) || siteOf(before)) nodes.add(name);
    });
    context.on(NodeState, (name, now, before) => {
      if (now?.metadata.annotations?.[RECORD_ANNOTATION] !== before?.metadata.annotations?.[RECORD_ANNOTATION])
        nodes.add(name);
    });
  },
});

function warnOfStrays(context: Context, graceMs: number): void {
  const { cache, events } = context;
  let missingSince = new Map<string, number>();
  const queue = context.queue(async () => {
    const seen = { members: context.use(membersService), sites: cache(Site), missingSince };
    const strays = findStrays(seen, graceMs, performance.now());
    missingSince = strays.missingSince;
    for (const { node, message } of strays.warnings) await events.warnOnce(Node, node.metadata, "SiteMissing", message);
    return { requeueAfterMs: strays.requeueAfterMs };
  }, "site-strays");
  const review = () => queue.addAfter("all", STRAYS_MS);
  context.on(Site, (_name, now, before) => !(now && before) && review());
  context.on(Node, (_name, now, before) => siteOf(now) !== siteOf(before) && review());
}
