// The objects that Cluster API's own controllers would make.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { parse } from "yaml";
import { K0sWorkerConfig } from "#api/bootstrap-kinds";
import { CLUSTER_NAME_LABEL, Cluster, Machine } from "#capi/kinds";
import type { Client } from "#kube/client";
import { Secret } from "#kube/kinds";
import { type Kind, ownedBy } from "#kube/object";
import type { ApiServer, KubeconfigOptions } from "#sandbox/api-server";

const namespace = "default";
export const base64 = (text: string | Buffer) => Buffer.from(text).toString("base64");
export const decoded = (secret: Secret, key: string) => Buffer.from(secret.data?.[key] ?? "", "base64").toString();

export const putSecret = (client: Client, name: string, data: Record<string, string | Buffer>) =>
  client.apply(Secret, {
    metadata: { namespace, name },
    data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, base64(value)])),
  });

/** A kubeconfig with its certificate embedded, as Cluster API keeps one. `user` adds fields to its user. */
export function kubeconfigOf(api: ApiServer, options: KubeconfigOptions = {}, user = {}): string {
  const config = JSON.parse(readFileSync(api.writeKubeconfig(options), "utf8"));
  const { server } = config.clusters[0].cluster;
  config.clusters[0].cluster = { server, "certificate-authority-data": readFileSync(api.certificate, "base64") };
  Object.assign(config.users[0].user, user);
  return JSON.stringify(config);
}

export function markInitialized(client: Client, name: string) {
  const lastTransitionTime = "2030-01-01T00:00:00Z";
  const conditions = [
    { type: "ControlPlaneInitialized", status: "True", reason: "Up", message: "", lastTransitionTime },
  ];
  return client.patch(Cluster, { namespace, name }, { status: { conditions } }, { subresource: "status" });
}

/** A Cluster whose workload cluster is `api`. Unless it is `fresh`, it runs and has a CA. */
export async function addCluster(
  client: Client,
  name: string,
  api: ApiServer,
  { fresh = false, port = api.port } = {},
) {
  await putSecret(client, `${name}-kubeconfig`, { value: kubeconfigOf(api, { port }) });
  const controlPlaneEndpoint = { host: api.address, port };
  await client.create(Cluster, { metadata: { namespace, name }, spec: { controlPlaneEndpoint } });
  if (fresh) return;
  await putSecret(client, `${name}-ca`, { "tls.crt": readFileSync(api.certificate) });
  await markInitialized(client, name);
}

/** A Machine and its config, which is named `NAME-config`. */
export async function addMachine(
  client: Client,
  clusterName: string,
  name: string,
  spec = {},
  kind: Kind = K0sWorkerConfig,
) {
  const labels = { [CLUSTER_NAME_LABEL]: clusterName };
  const machine = await client.create(Machine, {
    metadata: { namespace, name, labels },
    spec: {
      clusterName,
      version: "v1.33.1",
      bootstrap: { configRef: { apiGroup: "berth.dev", kind: kind.kind, name: `${name}-config` } },
      infrastructureRef: { apiGroup: "infrastructure.cluster.x-k8s.io", kind: "RemoteMachine", name },
    },
  });
  const config = {
    metadata: { namespace, name: `${name}-config`, labels, ownerReferences: ownedBy(Machine, machine) },
    spec,
  };
  return client.create(kind, config);
}

/** The kubeconfig inside the join token of some cloud-config. */
export function joinConfigOf(cloudConfig: string) {
  const file = parse(cloudConfig).write_files.find(({ path }: { path: string }) => path.endsWith("/k0s.token"));
  return file && parse(gunzipSync(Buffer.from(file.content, "base64")).toString());
}
