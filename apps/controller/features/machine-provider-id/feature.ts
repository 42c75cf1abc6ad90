import { Cluster, CONTROL_PLANE_LABEL, isPaused, Machine } from "#capi/kinds";
import { clusterOf, machineRecords } from "#capi/machine-records";
import { ApiError, isConflict, isNotFound } from "#kube/errors";
import { MultiIndex } from "#kube/multi-index";
import { keyOf, parseKey } from "#kube/object";
import { Engagements } from "#remote/engagements";
import { workloadClusters } from "#remote/workload-clusters";
import { defineFeature } from "#runtime/feature";
import { Matcher, WorkloadNode } from "./matcher.js";

/** A machine takes a while to boot and join, so only after this long is a missing Node worth a warning. */
const JOIN_MS = 600_000;

/** Cluster API sets nodeRef once it finds the ID on a Node, and keeps it if that Node is deleted. */
function lacksNode(machine: Machine): boolean {
  const { metadata, spec, status } = machine;
  if (!spec.providerID || metadata.deletionTimestamp || isPaused(machine, undefined)) return false;
  const isGone = status?.conditions?.some(({ reason }) => reason === "NodeDeleted" || reason === "NodeNotFound");
  return !status?.nodeRef || isGone === true;
}

export const machineProviderId = defineFeature({
  name: "machine-provider-id",
  description: "Copies each Cluster API Machine's provider ID to its Node in the workload cluster",
  privileged: true,
  workers: 8,
  services: [workloadClusters, machineRecords],
  watches: [Cluster, Machine],
  permissions: [],
  start(context) {
    const records = context.use(machineRecords);
    const waiting = new MultiIndex();
    const factsOf = (machine: Machine) => ({
      providerID: machine.spec.providerID,
      addresses: [...records.claimedBy(machine), ...records.reservedFor(machine)],
    });
    const reconsider = (cluster: string, names: string[]) => {
      const { namespace } = parseKey(cluster);
      for (const name of names) queue.add(keyOf({ namespace, name }));
    };

    const queue = context.queue(async (key) => {
      const machine = context.cache(Machine).get(key);
      const providerID = machine?.spec.providerID;
      const cluster = machine && clusters.get(clusterOf(machine));
      if (!providerID || !cluster || !lacksNode(machine) || cluster.nodes.health.state !== "watching") return {};
      const warn = (reason: string, message: string) =>
        context.events.warnOnce(context.cache(Machine).kind, machine.metadata, `ProviderID${reason}`, message);

      // Until the cache shows the last write, a better match that has just registered would get the ID too.
      const last = cluster.written.get(key);
      if (last && cluster.nodes.get(last.metadata.name) === last) return {};
      cluster.written.delete(key);

      const { node, verdict } = cluster.matcher.decide(machine.metadata.name, providerID);
      if (verdict) return verdict.ok ? {} : warn(verdict.reason, verdict.message);
      if (!node) {
        // A k0s controller runs no kubelet unless asked to.
        if (machine.metadata.labels?.[CONTROL_PLANE_LABEL] !== undefined) return {};
        const requeueAfterMs = Date.parse(machine.metadata.creationTimestamp ?? "") + JOIN_MS - Date.now();
        if (requeueAfterMs > 0) return { requeueAfterMs };
        return warn(
          "NoNode",
          "No Node matches this Machine by system UUID, machine-name label, name or ledger address. " +
            `If its Node has joined, set that Node's spec.providerID to ${providerID}.`,
        );
      }
      const { name, uid, resourceVersion } = node.metadata;
      try {
        await cluster.client.patch(
          WorkloadNode,
          { name },
          { metadata: { uid, resourceVersion }, spec: { providerID } },
        );
      } catch (error) {
        if (error instanceof ApiError && !isConflict(error) && !isNotFound(error))
          await warn("WriteFailed", `Cannot set ${providerID} on the Node ${name}, and will retry: ${error.message}`);
        throw error;
      }
      cluster.written.set(key, node);
      context.log.info({ machine: key, node: name, providerID }, "set a provider ID");
      return {};
    });

    const clusters = new Engagements(context, {
      hasWork: (cluster) => waiting.having(cluster).size > 0,
      begin(cluster, remote, signal) {
        const onHealth = () => waiting.having(cluster).forEach((key) => queue.add(key));
        const nodes = remote.watch(WorkloadNode, signal, { onHealth });
        const matcher = new Matcher((name) => nodes.get(name));
        for (const machine of records.inCluster(cluster)) matcher.setMachine(machine.metadata.name, factsOf(machine));
        nodes.onChange((name, now) => reconsider(cluster, matcher.setNode(name, now)), signal);
        return { client: remote.client, nodes, matcher, written: new Map<string, WorkloadNode>() };
      },
    });

    records.onChange((key, now, before) => {
      const cluster = clusterOf((now ?? before) as Machine);
      waiting.set(key, now && lacksNode(now) ? [cluster] : []);
      clusters.review(cluster);
      reconsider(cluster, clusters.get(cluster)?.matcher.setMachine(parseKey(key).name, now && factsOf(now)) ?? []);
    });
  },
});
