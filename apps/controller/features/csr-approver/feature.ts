import { GROUP, IPPool, VirtualMachineNetworkConfig } from "#api/kinds";
import { Cluster, type Machine } from "#capi/kinds";
import { clusterOf, machineRecords } from "#capi/machine-records";
import { MultiIndex } from "#kube/multi-index";
import { keyOf } from "#kube/object";
import { Engagements } from "#remote/engagements";
import { workloadClusters } from "#remote/workload-clusters";
import { type Context, defineFeature } from "#runtime/feature";
import { Approver } from "./approver.js";
import { HomeRecords } from "./home-records.js";
import { SERVING_SIGNER, ServingRequest, Signer } from "./kinds.js";
import { WorkloadRecords } from "./workload-records.js";

/** On a Cluster: "true" or "false". Without it, berth approves only where it bootstraps a Machine. */
const APPROVE_ANNOTATION = "berth.dev/approve-node-certificates";

export const csrApprover = defineFeature({
  name: "csr-approver",
  aliases: ["csr-approver-controller", "csrapprover"],
  description: "Approves kubelets' serving certificates whose names and addresses are on record",
  privileged: true,
  workers: 4,
  services: [workloadClusters, machineRecords],
  watches: [ServingRequest, IPPool, VirtualMachineNetworkConfig],
  permissions: [
    { kind: ServingRequest, subresource: "approval", verbs: ["patch"] },
    { kind: Signer, name: SERVING_SIGNER, verbs: ["approve"] },
  ],
  start(context) {
    approveAtHome(context);
    approveInWorkloadClusters(context);
  },
});

function approveAtHome(context: Context): void {
  const records = new HomeRecords(context.namespace);
  const queue = context.queue((name) => approver.reconcile(name));
  const approver: Approver = new Approver(context.client, records, (name) => queue.add(name), context.log);
  context.on(IPPool, (key, now, before) => {
    if (now?.metadata.generation !== before?.metadata.generation) approver.reconsider(records.setPool(key, now));
  });
  context.on(VirtualMachineNetworkConfig, (key, now) => approver.reconsider(records.setClaim(key, now)));
  context.on(ServingRequest, (name, now) => approver.observe(name, now));
}

function isBootstrappedByBerth({ spec }: Machine): boolean {
  const { apiGroup, apiVersion } = spec.bootstrap?.configRef ?? {};
  return (apiGroup ?? apiVersion?.split("/")[0]) === GROUP;
}

function approveInWorkloadClusters(context: Context): void {
  const machines = context.use(machineRecords);
  const ours = new MultiIndex();
  const queue = context.queue(async (key) => {
    const space = key.indexOf(" ");
    return clusters.get(key.slice(0, space))?.approver.reconcile(key.slice(space + 1));
  }, "csr-approver-workload");

  const clusters: Engagements<{ approver: Approver; records: WorkloadRecords }> = new Engagements(context, {
    hasWork(key, { metadata }) {
      const wish = metadata.annotations?.[APPROVE_ANNOTATION];
      return wish === undefined ? ours.having(key).size > 0 : wish.toLowerCase() === "true";
    },
    begin(cluster, remote, signal) {
      const records = new WorkloadRecords(() => context.cache(Cluster).get(cluster)?.spec?.controlPlaneEndpoint?.host);
      for (const machine of machines.inCluster(cluster))
        records.setMachine(keyOf(machine.metadata), machine, machines.claimedBy(machine));
      const enqueue = (name: string) => queue.add(`${cluster} ${name}`);
      const approver = new Approver(remote.client, records, enqueue, context.log.child({ cluster }));
      remote
        .watch(ServingRequest, signal, { fieldSelector: ServingRequest.fieldSelector })
        .onChange((name, now) => approver.observe(name, now), signal);
      return { approver, records };
    },
  });

  machines.onChange((key, now, before) => {
    const cluster = clusterOf((now ?? before) as Machine);
    ours.set(key, now && isBootstrappedByBerth(now) ? [cluster] : []);
    clusters.review(cluster);
    const engaged = clusters.get(cluster);
    engaged?.approver.reconsider(engaged.records.setMachine(key, now, now ? machines.claimedBy(now) : []));
  });
}
