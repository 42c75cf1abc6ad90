import { HostedCluster } from "#api/hosted-kinds";
import { ConfigMap, Node, Secret } from "#kube/kinds";
import type { Kind } from "#kube/object";

export const OwnCluster = { ...HostedCluster, local: true };
export const OwnConfigMap = { ...ConfigMap, local: true };
export const OwnSecret = { ...Secret, local: true };

export type GuestNode = Node & { status?: { nodeInfo?: { kubeletVersion?: string } } };

/** The one watch of the guest's Nodes. It also keeps their kubelets' versions. */
export const GuestNode: Kind<GuestNode> = {
  ...Node,
  trim(whole) {
    const node = Node.trim?.(whole) ?? whole;
    return {
      ...node,
      status: { ...node.status, nodeInfo: { kubeletVersion: whole.status?.nodeInfo?.kubeletVersion } },
    };
  },
};
