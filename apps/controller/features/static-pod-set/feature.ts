import { NodeState } from "#api/kinds";
import { Node } from "#kube/kinds";
import { StaticPodSet } from "#rollout/static-kinds";
import { defineFeature } from "#runtime/feature";
import { AgentLease } from "#runtime/liveness";
import { MirrorPods, Reconciler } from "./reconciler.js";

export const staticPodSet = defineFeature({
  name: "static-pod-set",
  aliases: ["yurtstaticset", "yurt-static-set-controller"],
  description: "Has the agents install and update StaticPodSets, which amounts to root on the nodes",
  offByDefault: true,
  privileged: true,
  workers: 8,
  watches: [StaticPodSet, Node, NodeState, AgentLease, MirrorPods],
  permissions: [
    { kind: StaticPodSet, verbs: ["patch"] },
    { kind: StaticPodSet, subresource: "status", verbs: ["patch"] },
    { kind: NodeState, verbs: ["patch"] },
    // Only ever as a dry run, to check a template.
    { kind: MirrorPods, verbs: ["create"] },
  ],
  start: (context) => new Reconciler(context).start(),
});
