import { VirtualMachineNetworkConfig as Claim, IPPool } from "#api/kinds";
import { addressDemand, IPAddress, IPAddressClaim, poolKeyOf } from "#capi/ipam";
import type { Demand } from "#ipam/demand";
import { isLostToAnother } from "#ipam/refusals";
import type { Client } from "#kube/client";
import { isNotFound } from "#kube/errors";
import { type Kind, type KubeObject, keyOf } from "#kube/object";
import { claimedNics } from "#ledger/claim-demands";
import { Site } from "#sites/kinds";
import { isOurs, LoadBalancers } from "#sites/load-balancer";
import { wishesOf } from "#sites/service-slots";
import { listAll } from "../read.js";

type Pools = Map<string, IPPool>;

/** One reader for each kind that holds addresses. A demand's `bound` is what its status remembers. */
const READERS: ((client: Client, pools: Pools) => Promise<Demand[]>)[] = [readClaims, readAddressClaims, readServices];

/** From every namespace: a block that lacked one tenant's entries would give their addresses away. */
export async function readDemands(client: Client): Promise<Demand[]> {
  const pools = await byKey(client, IPPool);
  return (await Promise.all(READERS.map((read) => read(client, pools)))).flat();
}

async function readClaims(client: Client): Promise<Demand[]> {
  return (await listAll(client, Claim)).flatMap((claim) =>
    claimedNics(claim).flatMap(({ demand }, index) => {
      const reason = claim.status?.networkConfigs?.[index]?.reason;
      const wasRefused = demand?.bound === undefined && isLostToAnother(reason);
      if (!demand || wasRefused) return [];
      return { ...demand, mac: reason === "MacInUse" ? undefined : demand.mac };
    }),
  );
}

async function readAddressClaims(client: Client, pools: Pools): Promise<Demand[]> {
  const [claims, addresses] = await Promise.all([byKey(client, IPAddressClaim), byKey(client, IPAddress)]);
  return [...claims].flatMap(([key, claim]) => {
    const pool = pools.get(poolKeyOf(claim) ?? "");
    return pool ? addressDemand(claim, pool, addresses.get(key)) : [];
  });
}

async function readServices(client: Client, pools: Pools): Promise<Demand[]> {
  const [services, sites] = await Promise.all([
    listAll(client, LoadBalancers, { fieldSelector: LoadBalancers.fieldSelector }),
    byKey(client, Site),
  ]);
  const slots = services.filter(isOurs).flatMap((service) => wishesOf(service, { pools, sites }).slots);
  return slots.flatMap(({ demand }) => demand ?? []);
}

/** Empty if the cluster has no version of the kind. */
async function byKey<T extends KubeObject>(client: Client, kind: Kind<T>): Promise<Map<string, T>> {
  for (const apiVersion of [kind.apiVersion, ...(kind.olderVersions ?? [])]) {
    try {
      return new Map(
        (await listAll(client, { ...kind, apiVersion })).map((object) => [keyOf(object.metadata), object]),
      );
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }
  return new Map();
}
