// `clusterctl move` brings a pool, its claims and their IPAddresses, but not the ledger.
import { IPPool } from "#api/kinds";
import { BLOCKS_ANNOTATION, HOLDERS_ANNOTATION } from "#api/names";
import { IPAddress, IPAddressClaim, poolKeyOf } from "#capi/ipam";
import { formatBlockList } from "#ipam/block-list";
import { missingBlocks } from "#ipam/network";
import { keyOf } from "#kube/object";
import type { Keeper } from "#ledger/keeper";
import type { Context } from "#runtime/feature";
import { viewOf } from "./view.js";

export const lacksBlocks = ({ pools, replica, isCaughtUp }: Keeper): boolean =>
  isCaughtUp && pools.some((pool) => missingBlocks(pool, replica.book).length > 0);

/** Whether the IPAddresses are all here, and are all that the missing blocks knew. */
function isWhole({ pools }: Keeper, context: Context): boolean {
  const keys = new Set(pools.map(({ key }) => key));
  const isOurs = (object: IPAddress | IPAddressClaim) => keys.has(poolKeyOf(object) ?? "");
  const addresses = [...context.cache(IPAddress).values()].filter(isOurs);
  const claims = [...context.cache(IPAddressClaim).values()].filter(isOurs);
  return (
    [...keys].every(
      (key) => context.cache(IPPool).get(key)?.metadata.annotations?.[HOLDERS_ANNOTATION] === IPAddressClaim.kind,
    ) &&
    addresses.length > 0 &&
    addresses.every(({ metadata }) => context.cache(IPAddressClaim).get(keyOf(metadata))) &&
    claims.every(({ metadata }) => viewOf(keyOf(metadata), context)?.waiting === false)
  );
}

/** Takes the missing blocks off the pools' lists. The ledger then writes every IPAddress back before it allocates. */
export async function rebuildAfterMove(keeper: Keeper | undefined, context: Context): Promise<void> {
  if (!keeper || !lacksBlocks(keeper) || !isWhole(keeper, context)) return;
  const annotations = { [BLOCKS_ANNOTATION]: formatBlockList(keeper.network, [...keeper.replica.book.blocks.keys()]) };
  for (const { key } of keeper.pools) {
    const { metadata } = context.cache(IPPool).get(key) as IPPool;
    await context.client.patch(IPPool, metadata, {
      metadata: { resourceVersion: metadata.resourceVersion, annotations },
    });
  }
  context.log.info({ network: keeper.network }, "rebuilding missing blocks from IPAddresses");
}
