import { type K0sConfig, K0sControllerConfig, K0sWorkerConfig } from "#api/bootstrap-kinds";
import { Cluster, isPaused, Machine, MachinePool } from "#capi/kinds";
import { ConfigMap, Secret } from "#kube/kinds";
import { MultiIndex } from "#kube/multi-index";
import { type Kind, keyOf, parseKey } from "#kube/object";
import { sameJson } from "#kube/same";
import { workloadClusters } from "#remote/workload-clusters";
import { type Context, defineFeature } from "#runtime/feature";
import { presetFlag, wholeNumber } from "#runtime/flags";
import { reconcile } from "./reconcile.js";
import { Shares } from "./shares.js";
import { isInitialized, ownerOf, type Subject } from "./subject.js";
import type { Role } from "./token.js";

const WORKERS_FOR_A_CLUSTER = 16;
/** A config that waits for a worker is normally woken sooner. */
const BUSY_MS = 5000;

function subjectOf(context: Context, kind: Kind<K0sConfig>, role: Role, key: string): Subject | undefined {
  const config = context.cache(kind).get(key);
  const reference = config && ownerOf(config);
  if (!reference) return undefined;
  const beside = (name: string) => keyOf({ namespace: config.metadata.namespace, name });
  const machine = reference.kind === Machine.kind ? context.cache(Machine).get(beside(reference.name)) : undefined;
  const pool = reference.kind === MachinePool.kind ? context.cache(MachinePool).get(beside(reference.name)) : undefined;
  const owner = machine ?? pool;
  const clusters = context.cache(Cluster);
  const cluster = owner && clusters.get(beside(owner.spec.clusterName));
  if (!cluster || [config, owner, cluster].some(({ metadata }) => metadata.deletionTimestamp)) return undefined;
  const ownerVersion = machine?.spec.version ?? pool?.spec.template?.spec?.version;
  return { kind, role, config, machine, ownerVersion, cluster: { ...cluster, apiVersion: clusters.kind.apiVersion } };
}

const whatCounts = (cluster: Cluster | undefined) =>
  cluster && [isPaused(cluster, cluster), isInitialized(cluster), cluster.spec?.controlPlaneEndpoint];

function serve(context: Context, kind: Kind<K0sConfig>, role: Role, lifeMs: number): void {
  const shares = new Shares(WORKERS_FOR_A_CLUSTER, (key) => queue.add(key));
  const queue = context.queue(async (key) => {
    const subject = subjectOf(context, kind, role, key);
    if (!subject) return {};
    const work = () => reconcile(context, subject, lifeMs);
    return { requeueAfterMs: await shares.run(keyOf(subject.cluster.metadata), key, BUSY_MS, work) };
  }, `bootstrap-${role}`);

  const index = new MultiIndex();
  context.on(kind, (key, config) => {
    const owner = config && ownerOf(config);
    const { namespace = "" } = parseKey(key);
    index.set(key, owner ? [namespace, keyOf({ namespace, name: owner.name })] : []);
    queue.add(key);
  });
  const wake = (ownerOrNamespace: string) => index.having(ownerOrNamespace).forEach((key) => queue.add(key));
  context.on(Machine, wake);
  context.on(MachinePool, wake);
  context.on(Cluster, (key, now, before) => {
    if (!sameJson(whatCounts(now), whatCounts(before))) wake(parseKey(key).namespace ?? "");
  });
}

export const bootstrap = defineFeature({
  name: "bootstrap",
  description: "Writes k0s bootstrap data for Cluster API's Machines and MachinePools",
  privileged: true,
  workers: 8 * WORKERS_FOR_A_CLUSTER,
  flags: {
    joinTokenSeconds: presetFlag(
      "n",
      "How long a join token lasts. One that is still needed is renewed halfway",
      "86400",
      wholeNumber(4, 604_800),
    ),
  },
  services: [workloadClusters],
  watches: [K0sWorkerConfig, K0sControllerConfig, Cluster, Machine, { ...MachinePool, optional: true }],
  permissions: [
    { kind: K0sWorkerConfig, subresource: "status", verbs: ["update"] },
    { kind: K0sControllerConfig, subresource: "status", verbs: ["update"] },
    { kind: Secret, verbs: ["get", "create", "update"] },
    { kind: ConfigMap, verbs: ["get"] },
  ],
  start(context, { joinTokenSeconds }) {
    serve(context, K0sWorkerConfig, "worker", joinTokenSeconds * 1000);
    serve(context, K0sControllerConfig, "controller", joinTokenSeconds * 1000);
  },
});
