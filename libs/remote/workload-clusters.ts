import { Cluster } from "#capi/kinds";
import type { Connection } from "#kube/connection";
import { messageOf } from "#kube/errors";
import { Secret } from "#kube/kinds";
import { keyOf, type Ref } from "#kube/object";
import { fromBase64 } from "#kube/secret-data";
import type { Context, Service } from "#runtime/feature";
import { connectWithEmbedded } from "./kubeconfig.js";
import { RemoteCluster, Unreachable } from "./remote-cluster.js";

/** Short, since many clusters share a feature's workers. */
const PATIENCE_MS = 2000;

export interface WorkloadClusters {
  /** The workload cluster of a Cluster API Cluster. Nothing is read or dialled before its first request. */
  of(cluster: Ref): RemoteCluster;
}

export const workloadClusters: Service<WorkloadClusters> = {
  name: "workload-clusters",
  watches: [{ ...Cluster, optional: true }],
  permissions: [{ kind: Secret, verbs: ["get"] }],
  start(context) {
    const open = new Map<string, RemoteCluster>();
    context.on(Cluster, (key, now) => {
      if (now) return;
      void open.get(key)?.close();
      open.delete(key);
    });
    context.signal.addEventListener("abort", () => open.forEach((remote) => void remote.close()));
    return {
      of(cluster) {
        const key = keyOf(cluster);
        const { kind } = context.cache(Cluster);
        const metadata = context.cache(Cluster).get(key)?.metadata;
        if (!metadata) throw new Unreachable(`there is no Cluster ${key}`);
        const remote =
          open.get(key) ??
          new RemoteCluster({
            name: `the workload cluster ${key}`,
            connect: followSecret(context, { namespace: cluster.namespace, name: `${cluster.name}-kubeconfig` }),
            home: context.client,
            log: context.log.child({ cluster: key }),
            patienceMs: PATIENCE_MS,
            onDown: (message) => context.events.warn(kind, metadata, "WorkloadClusterUnreachable", message),
          });
        open.set(key, remote);
        return remote;
      },
    };
  },
};

function followSecret({ client }: Context, secret: Ref): () => Promise<Connection> {
  let last: { value: string; connection: Connection } | undefined;
  return async () => {
    const found = await client.get(Secret, secret);
    const value = found?.data?.value;
    if (!value) throw new Error(`the Secret ${keyOf(secret)} ${found ? 'has no key "value"' : "does not exist"}`);
    try {
      if (last?.value !== value) last = { value, connection: connectWithEmbedded(fromBase64(value)) };
      return last.connection;
    } catch (error) {
      throw new Error(`the kubeconfig in the Secret ${keyOf(secret)} is refused: ${messageOf(error)}`);
    }
  };
}
