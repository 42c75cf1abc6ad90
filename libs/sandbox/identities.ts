import type { Client } from "#kube/client";
import type { ApiServer } from "./api-server.js";
import { applyObjects } from "./objects.js";

/** Where berth's service accounts and Leases are. */
export const BERTH_NAMESPACE = "berth-system";

const RBAC = "rbac.authorization.k8s.io";

export interface Identity {
  /** As the audit log shows it. */
  user: string;
  token: string;
  kubeconfig: string;
}

/** Who the controller and each agent are to the API server, and what they may do. */
export class Identities {
  constructor(
    private readonly api: ApiServer,
    private readonly admin: Client,
  ) {}

  controller(): Promise<Identity> {
    return this.serviceAccount("berth-controller", "cluster-admin");
  }

  agent(node: string): Promise<Identity> {
    return this.serviceAccount(`berth-agent-${node}`, "cluster-admin");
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
    const { status } = await this.admin.request<{ status: { token: string } }>(
      "POST",
      `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`,
      { body: { spec: { expirationSeconds: 7 * 86_400 } } },
    );
    return {
      user: `system:serviceaccount:${namespace}:${name}`,
      token: status.token,
      kubeconfig: this.api.writeKubeconfig({ token: status.token, namespace }),
    };
  }
}
