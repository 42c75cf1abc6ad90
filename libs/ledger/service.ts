import { IPBlock, IPPool, NodeState } from "#api/kinds";
import { BLOCKS_ANNOTATION, HOLDERS_ANNOTATION } from "#api/names";
import { formatBlockList } from "#ipam/block-list";
import { Namespace } from "#kube/kinds";
import { sameJson } from "#kube/same";
import { matches } from "#kube/selector";
import type { Context, Service } from "#runtime/feature";
import { recallSquatters } from "./findings.js";
import { Ledger } from "./ledger.js";
import { apiStore, baseOf } from "./store.js";

/** A new block is listed on every pool of its network, so the more pools, the longer they gather blocks. */
const LISTING_GAP_MS = 20;

/** The ledger on a real API server, shared by every feature that gives out addresses. */
export const ledgerService: Service<Ledger> = {
  name: "ledger",
  watches: [IPPool, IPBlock, Namespace, NodeState],
  permissions: [
    { kind: IPBlock, verbs: ["create", "update"] },
    { kind: IPPool, verbs: ["patch"] },
  ],
  start(context) {
    const { client } = context;
    const passes = context.queue((network) => ledger.pass(network));
    const ledger: Ledger = new Ledger({
      storeFor: (network) => apiStore(client, network),
      liveVersion: async (kind, ref, isHolder) => {
        const object = await client.get(kind, ref);
        return object && isHolder(object) ? object.metadata.resourceVersion : undefined;
      },
      allows: ({ spec }, namespace) =>
        matches(spec.allowedNamespaces, context.cache(Namespace).get(namespace)?.metadata.labels),
      schedule: (network) => passes.add(network),
    });

    context.on(IPBlock, (_key, now, before) => {
      const block = (now ?? before) as IPBlock;
      const base = baseOf(block);
      if (base !== undefined) ledger.touch(block.spec.network).replica.observe(base, now);
    });
    context.on(IPPool, (key, now, before) => ledger.poolChanged(key, now, before));
    context.on(Namespace, (_key, now, before) => {
      if (sameJson(now?.metadata.labels, before?.metadata.labels)) return;
      for (const [network, { pools }] of ledger.keepers) {
        if (pools.some(({ spec }) => spec.allowedNamespaces)) ledger.touch(network).reviewDependents();
      }
    });

    recallSquatters(ledger, context.cache(NodeState).values());

    const listings = context.queue((key) => listBlocks(key, ledger, context), "ledger-listing");
    ledger.onPoolReviewed((key, { pools }) => listings.addAfter(key, (pools.length - 1) * LISTING_GAP_MS));
    context.dump(() => [...context.cache(IPBlock).values()].map(({ spec }) => spec));
    return ledger;
  },
};

/** The list only grows, so a pool restored ahead of its blocks knows to wait for them. */
async function listBlocks(key: string, ledger: Ledger, context: Context): Promise<void> {
  const object = context.cache(IPPool).get(key);
  const found = object && ledger.find(object);
  if (!found || found.pool.invalid) return;
  const { network, listedBlocks } = found.pool;
  const all = new Set([...listedBlocks, ...found.keeper.replica.book.blocks.keys()]);
  const holdersBefore = object.metadata.annotations?.[HOLDERS_ANNOTATION];
  const holders =
    [...new Set([...(holdersBefore?.split(",") ?? []), ...found.keeper.holderKinds])].sort().join() || undefined;
  if (all.size === listedBlocks.length && holders === holdersBefore) return;
  const annotations = { [BLOCKS_ANNOTATION]: formatBlockList(network, [...all]), [HOLDERS_ANNOTATION]: holders };
  await context.client.patch(IPPool, object.metadata, {
    metadata: { resourceVersion: object.metadata.resourceVersion, annotations },
  });
}
