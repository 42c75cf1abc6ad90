import pMap from "p-map";
import { HostedCluster } from "#api/hosted-kinds";
import { Machine, MachineSet } from "#capi/kinds";
import type { Client } from "#kube/client";
import { ConfigMap, Node } from "#kube/kinds";
import { EndpointSlice, SERVICE_NAME_LABEL, Service } from "#kube/networking";
import { type Kind, type KubeObject, keyOf, type Ref } from "#kube/object";
import { Pod } from "#kube/pods";
import { VirtualMachine } from "#kubevirt/kinds";
import { ApiServer } from "#sandbox/api-server";
import { clientOf } from "#sandbox/client";
import { BERTH_NAMESPACE as namespace } from "#sandbox/identities";
import { podRef, upgradePod } from "../../../apps/controller/features/hosted-cluster/machines/upgrade-objects.js";
import {
  addMachine,
  addNode,
  addPayload,
  addSet,
  addVm,
  berth,
  internalIPs,
  tenantService,
} from "../../harness/hosted-machines.js";
import { standInCrd } from "../../harness/upstream.js";
import { cpuSecondsOf, residentMiBOf, startController, untilIdle } from "../controller.js";
import { numbers } from "../fleet.js";
import { type Comparison, printComparisons, printFigures, secondsFor } from "../report.js";
import { type Scenario, startCluster } from "../scenario.js";

/** As many requests at once as a part has workers. */
const WORKERS = { concurrency: 10 };
const EVENTS = 50;

const annotate = (client: Client, kind: Kind, ref: Ref, short: Record<string, string>) =>
  client.patch(kind, ref, { metadata: { annotations: berth(short) } });

/** Calls `act` at each change from now on, until it has returned true for `count` objects. */
async function until<T extends KubeObject>(
  client: Client,
  kind: Kind<T>,
  count: number,
  act: (object: T) => boolean,
): Promise<{ reached: Promise<void> }> {
  const { value: page } = await client.pages(kind).next();
  const end = new AbortController();
  const from = { resourceVersion: page.metadata.resourceVersion, seconds: 1800, graceMs: 5000, signal: end.signal };
  const events = await client.watch(kind, {}, from);
  const follow = async () => {
    const seen = new Set<string>();
    for await (const { type, object } of events) {
      if (type !== "BOOKMARK" && act(object)) seen.add(keyOf(object.metadata));
      if (seen.size === count) return;
    }
    throw new Error(`only ${seen.size} of ${count} ${kind.plural} got there`);
  };
  return { reached: follow() };
}

/** A hosted cluster with a node for every ten MACs, 1,000 by default. Its VMs are in the management cluster. */
export const scenario: Scenario = async ({ macs }) => {
  const count = Math.ceil(macs / 10);
  const names = numbers(count).map((n) => `worker-${n}`);
  const each = (work: (name: string, n: number) => Promise<unknown>) => pMap(names, work, WORKERS);
  const [cluster, api] = await Promise.all([startCluster(), ApiServer.start()]);
  const home = cluster.client;
  const guest = clientOf(api);
  await cluster.apply(standInCrd(Machine, { status: true }), standInCrd(MachineSet), standInCrd(VirtualMachine));

  const hosted = { namespace, name: "guest" };
  const spec = { release: "r1", pausedUntil: "true", platform: { type: "KubeVirt" } };
  await cluster.apply({ apiVersion: HostedCluster.apiVersion, kind: HostedCluster.kind, metadata: hosted, spec });
  await home.create(ConfigMap, { metadata: { namespace, name: "release-r1" }, data: { "node-upgrader": "image" } });
  const ownerReferences = await addSet(home, "pool", { nodePoolMaxUnavailable: "20%" }, namespace);
  await addPayload(home, "pool", "v2", namespace);
  await each(async (name, n) => {
    const labels = { "managed.berth.dev.rack": `r${n % 40}` };
    const annotations = berth({ nodePoolTaints: '[{"key":"pool","effect":"NoSchedule"}]' });
    const status = internalIPs(`10.1.${n >> 8}.${n & 255}`);
    await addMachine(home, { namespace, name, labels, annotations, ownerReferences }, { status });
    await Promise.all([addNode(guest, name), addVm(home, name, [], namespace)]);
  });
  const controller = await startController(
    cluster,
    "--controllers=hosted-cluster",
    "--hosted-parts=node,drainer,machine,inplaceupgrader",
    `--target-kubeconfig=${api.kubeconfig}`,
  );

  const rows: Record<string, Comparison> = {};
  async function compare(work: string, real: () => Promise<unknown>, bare: Parameters<typeof each>[0]) {
    const seconds = await secondsFor(real);
    await untilIdle(controller);
    const other = await secondsFor(() => each(bare));
    rows[`${work}, ${count} nodes`] = { berth: seconds, other, unit: "s", against: "the same bare writes" };
  }
  const noteOn = ({ metadata }: KubeObject, key: string) => metadata.annotations?.[`berth.dev/${key}`];
  const bareMachine = (name: string, bare: string) => annotate(home, Machine, { namespace, name }, { bare });
  const bareNode = (name: string, bare: string) => annotate(guest, Node, { name }, { bare });

  const marked = await until(guest, Node, count, (node) => Boolean(node.metadata.labels?.rack && node.spec?.taints));
  await compare(
    "labels and taints",
    () => Promise.all([marked.reached, home.patch(HostedCluster, hosted, { spec: { pausedUntil: null } })]),
    (name) => bareMachine(name, "marks").then(() => bareNode(name, "marks")),
  );

  const isServing = (slice: EndpointSlice) =>
    slice.metadata.labels?.[SERVICE_NAME_LABEL] === "web" && slice.endpoints?.[0]?.conditions?.ready === true;
  const sliced = await until(home, EndpointSlice, count, isServing);
  await compare(
    "EndpointSlices",
    () => Promise.all([sliced.reached, home.create(Service, tenantService("web", namespace))]),
    (name) =>
      home.create(EndpointSlice, {
        metadata: { namespace, name: `bare-${name}` },
        addressType: "IPv4",
        ports: [{ port: 80 }],
        endpoints: [{ addresses: ["10.1.0.1"] }],
      }),
  );

  // The image's three writes on each node. It has nothing to install, and no pod to evict.
  const played = new Set<string>();
  const play = (name: string, step: string, short: Record<string, string>) => {
    if (!played.has(`${name} ${step}`)) void annotate(guest, Node, { name }, short);
    played.add(`${name} ${step}`);
    return true;
  };
  const started = await until(guest, Pod, count, ({ spec }) =>
    play(spec.nodeName!, "start", { desiredDrain: "drain" }),
  );
  const finished = await until(guest, Node, count, (node) => {
    const [name, applied] = [node.metadata.name, noteOn(node, "lastAppliedDrain")];
    if (applied === "drain") play(name, applied, { desiredDrain: "uncordon" });
    return applied === "uncordon" && play(name, applied, { currentConfig: "v2", state: "Done" });
  });
  const upgraded = await until(home, MachineSet, 1, (set) => noteOn(set, "nodePoolCurrentConfigVersion") === "v2");
  const begin = () => annotate(home, MachineSet, { namespace, name: "pool" }, { nodePoolTargetConfigVersion: "v2" });
  await compare(
    "an upgrade, 20% at a time",
    () => Promise.all([started.reached, finished.reached, upgraded.reached, begin()]),
    async (name) => {
      const { metadata, spec } = upgradePod("pool", name, "v2", "image");
      const ref = { name: podRef("pool", `bare-${name}`).name, namespace: metadata.namespace };
      await guest.create(Pod, { metadata: ref, spec });
      for (const step of ["order", "ask", "cordon", "drained", "ask back", "uncordon", "done"])
        await bareNode(name, step);
      for (const step of ["order", "done"]) await bareMachine(name, step);
      await guest.delete(Pod, ref);
    },
  );

  const cpuBefore = await cpuSecondsOf(controller);
  for (const n of numbers(EVENTS)) await bareNode(names[n % count]!, `event ${n}`);
  await untilIdle(controller);
  printComparisons(rows);
  printFigures({
    "controller CPU ms for one change of a Node": (((await cpuSecondsOf(controller)) - cpuBefore) * 1000) / EVENTS,
    "controller MiB": await residentMiBOf(controller),
  });
};
