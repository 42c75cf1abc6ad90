import { IPBlock, NodeState } from "#api/kinds";
import { Lease } from "#kube/kinds";
import type { Needs } from "#runtime/feature";

/** All that an agent asks of the API server. Its RBAC derives from this. */
export const agentNeeds: Needs = {
  watches: [NodeState, IPBlock],
  permissions: [
    { kind: NodeState, subresource: "status", verbs: ["patch"] },
    { kind: Lease, local: true, verbs: ["create", "patch"] },
  ],
};
