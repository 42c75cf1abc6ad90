import { Namespace } from "#kube/kinds";
import { ApiServer, type ApiServerOptions } from "#sandbox/api-server";
import { clientOf } from "#sandbox/client";
import { applyObjects } from "#sandbox/objects";
import { accountFrom, manifestsIn } from "./deploy.js";

/** A hub with only the ClusterInfo CRD, and the generated account for one cluster. */
export async function startHub(cluster: string, options?: ApiServerOptions) {
  const api = await ApiServer.start(options);
  const client = clientOf(api);
  await client.create(Namespace, { metadata: { name: cluster } });
  await applyObjects(client, manifestsIn("crds/clusterinfos.berth.dev.yaml"));
  const account = await accountFrom({ api, client }, "remote/cluster-info-hub.yaml", cluster);
  return { api, client, ...account };
}
