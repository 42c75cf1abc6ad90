import { GROUP, IPPool } from "#api/kinds";
import { toAddress } from "#ipam/address";
import type { Demand } from "#ipam/demand";
import { networkOf } from "#ipam/pool";
import type { Condition } from "#kube/conditions";
import { type KubeObject, keyOf } from "#kube/object";
import { capiKind } from "./kinds.js";

interface PoolRef {
  apiGroup?: string;
  kind: string;
  name: string;
}

export interface IPAddressClaim extends KubeObject {
  spec: { clusterName?: string; poolRef: PoolRef };
  status?: { addressRef?: { name: string }; conditions?: Condition[] };
}

export interface IPAddress extends KubeObject {
  spec: { address: string; prefix: number; gateway?: string; claimRef: { name: string }; poolRef: PoolRef };
}

export const IPAddressClaim = capiKind<IPAddressClaim>("ipam.cluster.x-k8s.io", "IPAddressClaim", "ipaddressclaims");
export const IPAddress = capiKind<IPAddress>("ipam.cluster.x-k8s.io", "IPAddress", "ipaddresses");

/** The key of the berth pool that a claim or an address belongs to. Undefined for another provider's. */
export function poolKeyOf({ metadata, spec }: IPAddressClaim | IPAddress): string | undefined {
  const { apiGroup, kind, name } = spec?.poolRef ?? {};
  return apiGroup === GROUP && kind === IPPool.kind ? `${metadata.namespace}/${name}` : undefined;
}

export const addressOwner = ({ metadata }: IPAddressClaim): string =>
  `${IPAddressClaim.kind}/${keyOf(metadata)}/address`;

/** What a claim asks of the ledger. An IPAddress never changes, so once there is one, no other will do. */
export function addressDemand(claim: IPAddressClaim, pool: IPPool, address: IPAddress | undefined): Demand {
  const bound = address && poolKeyOf(address) === poolKeyOf(claim) ? toAddress(address.spec.address) : undefined;
  return {
    owner: addressOwner(claim),
    network: networkOf(pool),
    pool: keyOf(pool.metadata),
    role: "claim",
    bound,
    address: bound,
    created: claim.metadata.creationTimestamp ?? "",
  };
}
