import { CLUSTER_NAME_LABEL, type Cluster } from "#capi/kinds";
import type { Client } from "#kube/client";
import { isConflict } from "#kube/errors";
import { Secret } from "#kube/kinds";
import type { Ref } from "#kube/object";
import { encode } from "#kube/secret-data";

export const SECRET_TYPE = "cluster.x-k8s.io/secret";

export const clusterSecretRef = ({ metadata: { name, namespace } }: Cluster, suffix: string): Ref => ({
  namespace,
  name: `${name}-${suffix}`,
});

/** Creates the Secret, or gives the one that someone else created first. */
export async function createOrGet(client: Client, secret: Secret): Promise<Secret> {
  try {
    return await client.create(Secret, secret);
  } catch (error) {
    const winner = isConflict(error) && (await client.get(Secret, secret.metadata));
    if (!winner) throw error;
    return winner;
  }
}

/** A Secret that moves and ends with its Cluster. */
export function clusterSecret(cluster: Cluster, suffix: string, data: Record<string, string>): Secret {
  const { name, uid = "" } = cluster.metadata;
  return {
    metadata: {
      ...clusterSecretRef(cluster, suffix),
      labels: { [CLUSTER_NAME_LABEL]: name },
      ownerReferences: [{ apiVersion: cluster.apiVersion ?? "", kind: "Cluster", name, uid }],
    },
    type: SECRET_TYPE,
    data: encode(data),
  };
}
