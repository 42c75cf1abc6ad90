import { NodeState } from "#api/kinds";
import { Node } from "#kube/kinds";
import { Pod } from "#kube/pods";
import { defineFeature } from "#runtime/feature";
import { AgentLease } from "#runtime/liveness";
import { Site } from "#sites/kinds";
import { membersService } from "#sites/members";
import { ScheduledPods } from "./pods.js";
import { Reconciler } from "./reconciler.js";

export const podHold = defineFeature({
  name: "pod-hold",
  aliases: [
    "podbinding",
    "pod-binding-controller",
    "delegatelease",
    "delegate-lease-controller",
    "nodelifecycle",
    "node-life-cycle-controller",
  ],
  description: "Keeps the pods of a Site with holdFor from eviction while their node is cut off",
  privileged: true,
  workers: 8,
  services: [membersService],
  watches: [Site, Node, NodeState, AgentLease, ScheduledPods],
  permissions: [
    { kind: Site, subresource: "status", verbs: ["patch"] },
    { kind: NodeState, verbs: ["create", "patch"] },
    { kind: Pod, verbs: ["patch"] },
  ],
  start: (context) => new Reconciler(context).start(),
});
