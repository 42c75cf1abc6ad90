import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "#kube/client";
import { Connection } from "#kube/connection";
import { Namespace } from "#kube/kinds";
import { ApiServer, type ApiServerOptions } from "#sandbox/api-server";
import { applyObjects, parseManifests } from "#sandbox/objects";
import { ROOT } from "../../scripts/bundle.js";

const ACCOUNT = "berth-cluster-info-hub";

const manifests = (path: string) => parseManifests(readFileSync(join(ROOT, "deploy", path), "utf8"));

/** A hub with only the ClusterInfo CRD, and the generated account for one cluster. */
export async function startHub(cluster: string, options?: ApiServerOptions) {
  const api = await ApiServer.start(options);
  const client = new Client(Connection.load({ kubeconfig: api.kubeconfig }), { name: "hub-admin" });
  await client.create(Namespace, { metadata: { name: cluster } });
  const account = manifests("remote/cluster-info-hub.yaml").map((object) => ({
    ...object,
    metadata: { ...object.metadata, namespace: cluster },
  }));
  await applyObjects(client, [...manifests("crds/clusterinfos.berth.dev.yaml"), ...account]);
  const path = `/api/v1/namespaces/${cluster}/serviceaccounts/${ACCOUNT}/token`;
  const { status } = await client.request<{ status: { token: string } }>("POST", path, { body: { spec: {} } });
  return { api, client, token: status.token, user: `system:serviceaccount:${cluster}:${ACCOUNT}` };
}
