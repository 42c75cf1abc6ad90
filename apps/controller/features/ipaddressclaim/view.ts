import { IPPool } from "#api/kinds";
import { IPAddress, IPAddressClaim, poolKeyOf } from "#capi/ipam";
import { CLUSTER_NAME_LABEL, Cluster, isPaused } from "#capi/kinds";
import type { Context, Watch } from "#runtime/feature";

export const OptionalCluster: Watch<Cluster> = { ...Cluster, optional: true };

/** One of berth's IPAddressClaims, with the objects around it. */
export interface View {
  claim: IPAddressClaim;
  poolKey: string;
  pool?: IPPool;
  address?: IPAddress;
  /** The contract says to leave the claim alone: it or its Cluster is paused, or the Cluster is yet to come. */
  waiting: boolean;
  /** The key of the Cluster that is yet to come, unless the claim is paused anyway. */
  missingCluster?: string;
}

export function clusterKeyOf({ metadata, spec }: IPAddressClaim): string | undefined {
  const name = spec.clusterName || metadata.labels?.[CLUSTER_NAME_LABEL];
  return name && `${metadata.namespace}/${name}`;
}

export function viewOf(key: string, { cache }: Pick<Context, "cache">): View | undefined {
  const claim = cache(IPAddressClaim).get(key);
  const poolKey = claim && poolKeyOf(claim);
  if (!claim || !poolKey) return undefined;
  const clusterKey = clusterKeyOf(claim);
  const cluster = clusterKey ? cache(OptionalCluster).get(clusterKey) : undefined;
  // A claim that outlives its Cluster must still be able to go.
  const awaited = Boolean(clusterKey) && !cluster && !claim.metadata.deletionTimestamp;
  return {
    claim,
    poolKey,
    pool: cache(IPPool).get(poolKey),
    address: cache(IPAddress).get(key),
    waiting: awaited || isPaused(claim, cluster),
    missingCluster: awaited && !isPaused(claim, cluster) ? clusterKey : undefined,
  };
}
