import type { HostedCluster } from "#api/hosted-kinds";
import type { Client } from "#kube/client";
import { isConflict } from "#kube/errors";
import { MultiIndex } from "#kube/multi-index";
import { EndpointSlice, SERVICE_NAME_LABEL, Service } from "#kube/networking";
import { keyOf, parseKey } from "#kube/object";
import { containsJson, sameJson } from "#kube/same";
import type { Hosting, Part } from "../part.js";
import { machineRoster, OwnMachine } from "./roster.js";
import {
  CLUSTER_LABEL,
  clusterLabelOf,
  infraNamespaceOf,
  leadsToMachines,
  MACHINE_ANNOTATION,
  MANAGED_BY,
  slicesFor,
  Vms,
} from "./slices.js";
import { gated, troubleWith } from "../work.js";

const Services = { ...Service, local: true };
const Slices = { ...EndpointSlice, local: true, labelSelector: `${MANAGED_BY.label}=${MANAGED_BY.value}` };
const HEALTH_CHECK_MS = 1000;

/** `SERVICE/MACHINE`: the unit of work. */
const pairOf = ({ metadata }: EndpointSlice) =>
  `${metadata.labels?.[SERVICE_NAME_LABEL]}/${metadata.annotations?.[MACHINE_ANNOTATION]}`;

async function put(client: Client, wanted: EndpointSlice, cached: EndpointSlice | undefined): Promise<void> {
  let present = cached;
  if (!present) {
    try {
      await client.create(Slices, wanted);
      return;
    } catch (error) {
      present = isConflict(error) ? await client.get(Slices, wanted.metadata) : undefined;
      if (!present) throw error;
    }
  }
  const { labels, annotations, name } = present.metadata;
  if (pairOf(present) !== pairOf(wanted) || labels?.[CLUSTER_LABEL] !== wanted.metadata.labels?.[CLUSTER_LABEL])
    throw new Error(`the EndpointSlice ${name} exists, and belongs to something else`);
  if (containsJson(present, wanted)) return;
  const metadata = {
    ...present.metadata,
    ...wanted.metadata,
    labels: { ...labels, ...wanted.metadata.labels },
    annotations: { ...annotations, ...wanted.metadata.annotations },
  };
  await client.replace(Slices, { ...wanted, metadata });
}

/** Serves one namespace of the infrastructure cluster. Gives a function to call when the HostedCluster changes. */
function serve(hosting: Hosting, namespace: string): () => void {
  const { context, infra } = hosting;
  const roster = context.use(machineRoster);
  const machines = context.cache(OwnMachine);
  const services = infra.cache(Services, namespace);
  const slices = infra.cache(Slices, namespace);
  const vms = infra.cache(Vms, namespace);
  const caches = [services, slices, vms];
  const slicesByPair = new MultiIndex();
  const machinesByVm = new MultiIndex();
  const served = new Set<string>();
  const isInUse = (cluster: HostedCluster | undefined) => cluster && infraNamespaceOf(cluster) === namespace;

  const sync = gated(
    hosting,
    (pair) => `machine ${namespace}/${pair}`,
    async (pair, cluster) => {
      if (!caches.every(({ hasSynced }) => hasSynced)) return {};
      const { namespace: name = "", name: machineName } = parseKey(pair);
      const service = served.has(name) ? services.get(keyOf({ namespace, name })) : undefined;
      const machine = roster.named(cluster, machineName);
      const vm = vms.get(`${namespace}/${machine?.spec.infrastructureRef?.name}`);
      const { slices: wanted, problem } =
        service && machine && vm && !vm.metadata.deletionTimestamp
          ? slicesFor(cluster, service, machine, vm)
          : { slices: [], problem: undefined };

      for (const slice of wanted) await put(infra.client, slice, slices.get(keyOf(slice.metadata)));
      for (const key of slicesByPair.withAny([pair])) {
        const metadata = slices.get(key)?.metadata;
        const isOurs = metadata?.labels?.[CLUSTER_LABEL] === clusterLabelOf(cluster);
        if (isOurs && !wanted.some((slice) => slice.metadata.name === metadata.name))
          await infra.client.delete(Slices, metadata);
      }
      return { problem };
    },
  );
  const queue = context.queue(sync, `hosted-machine/${namespace}`);
  const addMachine = (key: string) => served.forEach((service) => queue.add(`${service}/${parseKey(key).name}`));
  const review = (key: string) => {
    const { name } = parseKey(key);
    const [service, cluster] = [services.get(key), hosting.cluster()];
    const wasServed = served.delete(name);
    if (service && cluster && isInUse(cluster) && leadsToMachines(service, cluster)) served.add(name);
    if (wasServed || served.has(name))
      for (const { metadata } of machines.values()) queue.add(`${name}/${metadata.name}`);
  };
  const reviewAll = () => {
    for (const { metadata } of services.values()) review(keyOf(metadata));
    for (const slice of slices.values()) queue.add(pairOf(slice));
  };

  context.on(OwnMachine, (key, now, before) => {
    machinesByVm.set(key, now ? [`${namespace}/${now.spec.infrastructureRef?.name}`] : []);
    if (
      !sameJson(
        [now?.spec, now?.status, now?.metadata.deletionTimestamp],
        [before?.spec, before?.status, before?.metadata.deletionTimestamp],
      )
    )
      addMachine(key);
  });
  vms.onChange((key) => machinesByVm.having(key).forEach(addMachine));
  services.onChange((key, now, before) => {
    if (!sameJson([now?.spec, now?.metadata.labels], [before?.spec, before?.metadata.labels])) review(key);
  });
  slices.onChange((key, now) => slicesByPair.set(key, now ? [pairOf(now)] : []).forEach((pair) => queue.add(pair)));
  void Promise.all(caches.map(({ synced }) => synced)).then(reviewAll);

  const showHealth = () =>
    hosting.report(`machine ${namespace}`, isInUse(hosting.cluster()) ? troubleWith(caches) : undefined);
  const timer = setInterval(showHealth, HEALTH_CHECK_MS).unref();
  context.signal.addEventListener("abort", () => clearInterval(timer));
  return reviewAll;
}

/** Keeps the EndpointSlices that lead from the infrastructure cluster's Services to KubeVirt machines. */
export const endpoints: Part = {
  name: "machine",
  home: { watches: [OwnMachine], permissions: [] },
  guest: { watches: [], permissions: [] },
  infra: {
    watches: [Services, Slices, Vms],
    permissions: [{ kind: EndpointSlice, local: true, verbs: ["create", "update", "delete"] }],
  },
  start(hosting) {
    // One that is no longer in use stays here, to have its slices removed.
    const namespaces = new Map<string, () => void>();
    hosting.onChange(() => {
      const cluster = hosting.cluster();
      const namespace = cluster && infraNamespaceOf(cluster);
      if (namespace && !namespaces.has(namespace)) namespaces.set(namespace, serve(hosting, namespace));
      for (const reviewAll of namespaces.values()) reviewAll();
    });
  },
};
