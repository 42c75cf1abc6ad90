import { isIPv6 } from "node:net";
import { Agent, request } from "undici";
import { K0sControllerConfig } from "#api/bootstrap-kinds";
import { type Cluster, CONTROL_PLANE_LABEL, type Machine } from "#capi/kinds";
import type { Client } from "#kube/client";
import { Secret } from "#kube/kinds";
import type { Kind } from "#kube/object";
import { encode, textOf } from "#kube/secret-data";
import { waiting } from "./blocked.js";
import { clusterSecret, createOrGet } from "./secrets.js";
import { isInitialized } from "./subject.js";
import { serverUrl } from "./token.js";

const PROBE_MS = 1000;

const ageOf = ({ metadata }: Machine) => `${metadata.creationTimestamp} ${metadata.name}`;
const hasData = (machine: Machine) => Boolean(machine.spec.bootstrap?.dataSecretName);

/** The other controllers of a Machine's cluster that are not being deleted, oldest first. */
export const peersOf = (self: Machine, all: Iterable<Machine>): Machine[] =>
  [...all]
    .filter(
      ({ metadata, spec }) =>
        metadata.namespace === self.metadata.namespace &&
        spec.clusterName === self.spec.clusterName &&
        metadata.name !== self.metadata.name &&
        !metadata.deletionTimestamp &&
        (metadata.labels?.[CONTROL_PLANE_LABEL] !== undefined ||
          spec.bootstrap?.configRef?.kind === K0sControllerConfig.kind),
    )
    .sort((a, b) => (ageOf(a) < ageOf(b) ? -1 : 1));

/**
 * Whether this Machine starts the cluster, or joins it. Throws while it has to wait for another. Age alone could give
 * two firsts, since Machines made in one second are seen in any order, so a Secret records the choice.
 */
export async function isFirst(
  client: Client,
  cluster: Cluster,
  self: Machine,
  peers: Machine[],
  served: Kind<Machine>,
): Promise<boolean> {
  if (isInitialized(cluster) || peers.some(hasData)) return false;
  const { name, namespace } = self.metadata;
  const wanted = clusterSecret(cluster, "first-controller", { machine: name });
  const waitFor = (other: string) => waiting(`Waiting for the first controller, Machine ${other}.`);

  let record = await client.get(Secret, wanted.metadata);
  const chosen = textOf(record, "machine");
  if (chosen === name) return true;
  if (chosen && (await client.get(served, { namespace, name: chosen }))) throw waitFor(chosen);
  const [oldest] = peers;
  if (oldest && ageOf(oldest) < ageOf(self)) throw waitFor(oldest.metadata.name);

  const isOurs = record?.metadata.ownerReferences?.some(({ uid }) => uid === cluster.metadata.uid);
  if (record && !(isOurs && chosen))
    throw waiting(
      `The Secret ${wanted.metadata.name} is not this Cluster's record of its first controller. Remove it.`,
    );
  record = await (record
    ? client.replace(Secret, { ...record, data: encode({ machine: name }) })
    : createOrGet(client, wanted));
  if (textOf(record, "machine") !== name) throw waitFor(textOf(record, "machine"));
  return true;
}

/** The address of the oldest peer that has one, and preferably a Node too. */
export function peerAddress(peers: Machine[]): string | undefined {
  const started = peers.filter(({ status }) => status?.phase !== "Pending");
  for (const { status } of [...started.filter(({ status }) => status?.nodeRef), ...started]) {
    const usable = (status?.addresses ?? []).filter(({ type }) => type === "ExternalIP" || type === "InternalIP");
    const best = usable.find(({ type, address }) => type === "ExternalIP" || !isIPv6(address)) ?? usable[0];
    if (best) return best.address;
  }
  return undefined;
}

async function answers(server: string, ca: string): Promise<boolean> {
  const dispatcher = new Agent({ connect: { ca, timeout: PROBE_MS } });
  try {
    const { body } = await request(`${server}/v1beta1/ca`, { dispatcher, signal: AbortSignal.timeout(PROBE_MS) });
    await body.dump();
    return true;
  } catch {
    return false;
  } finally {
    await dispatcher.destroy();
  }
}

/** Where a controller joins: the endpoint if k0s's API answers there with the cluster's certificate, else a peer. */
export async function joinServer(endpointHost: string, port: number, ca: string, peers: Machine[]): Promise<string> {
  const endpoint = serverUrl(endpointHost, port);
  if (await answers(endpoint, ca)) return endpoint;
  const address = peerAddress(peers);
  if (address) return serverUrl(address, port);
  throw waiting(`Waiting for a controller to join: ${endpoint} does not answer, and no other Machine has an address.`);
}
