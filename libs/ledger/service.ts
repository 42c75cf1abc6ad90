import { IPBlock, IPPool } from "#api/kinds";
import { BLOCKS_ANNOTATION, blockRef } from "#api/names";
import { type Address, blockOf, toAddress } from "#ipam/address";
import { formatBlockList } from "#ipam/block-list";
import type { Book } from "#ipam/book";
import type { Pool } from "#ipam/pool";
import { Namespace } from "#kube/kinds";
import { keyOf } from "#kube/object";
import { sameJson } from "#kube/same";
import { matches } from "#kube/selector";
import type { Context, Service } from "#runtime/feature";
import { Ledger } from "./ledger.js";
import { apiStore } from "./store.js";

/** The ledger on a real API server, shared by every feature that gives out addresses. */
export const ledgerService: Service<Ledger> = {
  name: "ledger",
  watches: [IPPool, IPBlock, Namespace],
  permissions: [
    { kind: IPBlock, verbs: ["create", "update"] },
    { kind: IPPool, verbs: ["patch"] },
  ],
  start(context) {
    const { client } = context;
    const passes = context.queue((network) => ledger.pass(network));
    const ledger: Ledger = new Ledger({
      storeFor: (network) => apiStore(client, network),
      liveVersion: async (kind, ref) => (await client.get(kind, ref))?.metadata.resourceVersion,
      allows: ({ spec }, namespace) =>
        matches(spec.allowedNamespaces, context.cache(Namespace).get(namespace)?.metadata.labels),
      schedule: (network) => passes.add(network),
    });

    context.on(IPBlock, (key, now, before) => {
      const { network, cidr } = ((now ?? before) as IPBlock).spec;
      const base = blockOf(toAddress(cidr.replace(/\/.*/, "")));
      // A copy under another name, or in another namespace, is not the ledger.
      if (key === keyOf(blockRef(network, base))) ledger.touch(network).replica.observe(base, now);
    });
    context.on(IPPool, (key, now, before) => ledger.poolChanged(key, now, before));
    context.on(Namespace, (_key, now, before) => {
      if (sameJson(now?.metadata.labels, before?.metadata.labels)) return;
      for (const [network, { pools }] of ledger.keepers) {
        if (pools.some(({ spec }) => spec.allowedNamespaces)) ledger.touch(network).reviewDependents();
      }
    });

    const listings = context.queue((key) => listBlocks(key, ledger, context), "ledger-listing");
    ledger.onPoolReviewed((key) => listings.add(key));
    context.dump(() => [...context.cache(IPBlock).values()].map(({ spec }) => spec));
    return ledger;
  },
};

function unlistedBlocks({ subnet, listedBlocks }: Pool, book: Book): Address[] {
  const listed = new Set(listedBlocks);
  return [...book.blocks.keys()].filter(
    (base) => base >= blockOf(subnet.first) && base <= subnet.last && !listed.has(base),
  );
}

/** The list only grows, so a pool restored ahead of its blocks knows to wait for them. */
async function listBlocks(key: string, ledger: Ledger, context: Context): Promise<void> {
  const object = context.cache(IPPool).get(key);
  const found = object && ledger.find(object);
  if (!found || found.pool.invalid) return;
  const unlisted = unlistedBlocks(found.pool, found.keeper.replica.book);
  if (unlisted.length === 0) return;
  const annotations = { [BLOCKS_ANNOTATION]: formatBlockList([...found.pool.listedBlocks, ...unlisted]) };
  await context.client.patch(IPPool, object.metadata, {
    metadata: { resourceVersion: object.metadata.resourceVersion, annotations },
  });
}
