import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { AGENT, CONTROLLER } from "#deploy/pods";
import type { Client } from "#kube/client";
import type { Kind, KubeObject, Ref } from "#kube/object";
import type { ApiServer } from "./api-server.js";
import { applyObjects, parseManifests } from "./objects.js";

/** Where berth's service accounts and Leases are. */
export const BERTH_NAMESPACE = "berth-system";

/** With the optional features' roles, since a controller run by hand has them all on. */
const ACCESS_FILES = /^(agent-policy|rbac|optional\/.*)\.yaml$/;
const RBAC = "rbac.authorization.k8s.io";

export interface Identity {
  /** As the audit log shows it. */
  user: string;
  token: string;
  kubeconfig: string;
}

const Pod: Kind<KubeObject & { spec: object }> = { apiVersion: "v1", kind: "Pod", plural: "pods", namespaced: true };

/** Who the controller and each agent are to the API server: the accounts of deploy/manifests, with its RBAC. */
export class Identities {
  #installed?: Promise<void>;

  constructor(
    private readonly api: ApiServer,
    private readonly admin: Client,
    private readonly deployFolder: string,
  ) {}

  async controller(): Promise<Identity> {
    await this.#install();
    return this.#issue(CONTROLLER);
  }

  /** As in a cluster, the token is bound to a pod on the node, which is what the admission policy goes by. */
  async agent(node: string): Promise<Identity> {
    await this.#install();
    const spec = { nodeName: node, serviceAccountName: AGENT, containers: [{ name: "agent", image: AGENT }] };
    const { metadata } = await this.admin.apply(Pod, { metadata: { name: node, namespace: BERTH_NAMESPACE }, spec });
    return this.#issue(AGENT, { apiVersion: Pod.apiVersion, kind: Pod.kind, name: metadata.name });
  }

  /** Makes the account if need be, and gives a new token. Without a ClusterRole it may do nothing. */
  async serviceAccount(name: string, clusterRole?: string): Promise<Identity> {
    const namespace = BERTH_NAMESPACE;
    const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } };
    const binding = {
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: clusterRole },
      subjects: [{ kind: "ServiceAccount", name, namespace }],
    };
    await applyObjects(this.admin, clusterRole ? [account, binding] : [account]);
    return this.#issue(name);
  }

  #install(): Promise<void> {
    const folder = join(this.deployFolder, "manifests");
    const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((file) => ACCESS_FILES.test(file));
    const objects = () => files.sort().flatMap((file) => parseManifests(readFileSync(join(folder, file), "utf8")));
    return (this.#installed ??= applyObjects(this.admin, objects()));
  }

  #issue(name: string, boundObjectRef?: object): Promise<Identity> {
    return issueIdentity({ api: this.api, client: this.admin }, { namespace: BERTH_NAMESPACE, name }, boundObjectRef);
  }
}

/** An API server and its administrator's client. A `Cluster` is one. */
export interface Administered {
  api: ApiServer;
  client: Client;
}

/** A new token for a service account that exists. */
export async function issueIdentity(
  { api, client }: Administered,
  { namespace, name }: Ref,
  boundObjectRef?: object,
): Promise<Identity> {
  const { status } = await client.request<{ status: { token: string } }>(
    "POST",
    `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`,
    { body: { spec: { expirationSeconds: 7 * 86_400, boundObjectRef } } },
  );
  return {
    user: `system:serviceaccount:${namespace}:${name}`,
    token: status.token,
    kubeconfig: api.writeKubeconfig({ token: status.token, namespace }),
  };
}
