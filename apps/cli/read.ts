import { IPBlock, IPPool, NodeState } from "#api/kinds";
import { LEADER_LEASE } from "#api/names";
import { arrangePools } from "#ipam/network";
import { networkOf, type Pool } from "#ipam/pool";
import type { Client, Scope } from "#kube/client";
import { hasCode } from "#kube/errors";
import { Lease } from "#kube/kinds";
import { seemsHeld } from "#kube/lease";
import { type Kind, type KubeObject, keyOf, parseKey, qualify } from "#kube/object";
import { sameSegment } from "#ledger/findings";
import { Replica } from "#ledger/replica";
import { apiStore, baseOf } from "#ledger/store";
import type { Cluster } from "./cluster.js";
import { Failure } from "./failure.js";
import { progress } from "./output.js";
import { PROGRAM } from "./program.js";

export const FORBIDDEN = Symbol("forbidden");
export type Guarded<T> = T | typeof FORBIDDEN;

/** For a read that the command can do without. */
export const guarded = <T>(read: Promise<T>): Promise<Guarded<T>> =>
  read.catch((error) => {
    if (hasCode(error, 403)) return FORBIDDEN;
    throw error;
  });

export const ifAllowed = <T>(value: Guarded<T>): T | undefined => (value === FORBIDDEN ? undefined : value);

export async function listAll<T extends KubeObject>(client: Client, kind: Kind<T>, scope?: Scope): Promise<T[]> {
  const all: T[] = [];
  for await (const { items, metadata } of client.pages(kind, scope)) {
    all.push(...(kind.trim ? items.map((item) => kind.trim?.(item) ?? item) : items));
    const left = metadata.remainingItemCount;
    if (metadata.continue) progress(`Reading ${kind.plural}`, all.length, left && all.length + left);
  }
  return all;
}

/** Every namespace's objects, or one namespace's for a user who may read no more. */
export async function listWidest<T extends KubeObject>(client: Client, kind: Kind<T>, namespace: string): Promise<T[]> {
  return ifAllowed(await guarded(listAll(client, kind))) ?? listAll(client, kind, { namespace });
}

/** A network's pools and ledger, as the controller would read them. */
export interface Network {
  name: string;
  objects: IPPool[];
  pools: Pool[];
  replica: Replica;
}

export async function networksOf(client: Client, pools: IPPool[], blocks: IPBlock[]): Promise<Map<string, Network>> {
  const networks = new Map<string, Network>();
  const named = (name: string): Network => {
    const network = networks.get(name) ?? {
      name,
      objects: [],
      pools: [],
      replica: new Replica(name, apiStore(client, name), () => {}),
    };
    networks.set(name, network);
    return network;
  };
  for (const pool of pools) named(networkOf(pool)).objects.push(pool);
  for (const block of blocks) {
    const base = baseOf(block);
    if (base !== undefined) named(block.spec.network).replica.observe(base, block);
  }
  for (const network of networks.values()) {
    network.pools = arrangePools(network.objects);
    await network.replica.catchUp();
  }
  return networks;
}

/** The pool that the user means. With -A, a bare name may be in any namespace. */
export async function findPool({ client, namespace, scope }: Cluster, text: string): Promise<IPPool> {
  const ref = parseKey(qualify(text, namespace));
  const anywhere = scope === undefined && !text.includes("/");
  const exact = anywhere || !ref.name ? undefined : await client.get(IPPool, ref);
  if (exact) return exact;
  const all = ifAllowed(await guarded(listAll(client, IPPool))) ?? [];
  const [only, ...more] = all.filter(({ metadata }) => metadata.name === ref.name);
  if (anywhere && only && more.length === 0) return only;
  const keys = only ? [only, ...more].map(({ metadata }) => keyOf(metadata)).join(" or ") : undefined;
  throw new Failure(
    anywhere && only ? `several pools are named ${text}` : `there is no pool ${anywhere ? text : keyOf(ref)}`,
    keys ? `Did you mean ${keys}?` : `\`${PROGRAM} pools -A\` lists the pools.`,
  );
}

/** One pool, with its network's ledger. */
export async function readPool(cluster: Cluster, text: string) {
  const object = await findPool(cluster, text);
  const name = networkOf(object);
  const blocks = await listAll(cluster.client, IPBlock, { namespace: parseKey(name).namespace });
  const own = blocks.filter(({ spec }) => spec.network === name);
  const network = (await networksOf(cluster.client, [object], own)).get(name) as Network;
  return { object, network, pool: network.pools[0] as Pool };
}

/** What a node was told, and what it reports, for one pool. */
export async function readNode(client: Client, node: string, pool: string) {
  const { spec, status } = (await client.get(NodeState, { name: node })) ?? {};
  const order = spec?.pools?.find(({ name }) => name === pool);
  const onSegment = (item: Parameters<typeof sameSegment>[0]) => sameSegment(item, order);
  return { node, order, port: status?.segments?.find(onSegment), findings: status?.findings?.find(onSegment) };
}

/** True only if the leader's Lease shows it. A controller may run without one, and a user may not see it. */
export async function controllerStopped(client: Client): Promise<boolean> {
  const leases = ifAllowed(await guarded(client.list(Lease, { fieldSelector: `metadata.name=${LEADER_LEASE}` }))) ?? [];
  return leases.length > 0 && !leases.some((lease) => seemsHeld(lease, Date.now()));
}
