import { Node } from "#kube/kinds";
import { ControllerRevision, DaemonSet } from "#rollout/daemonset";
import { defineFeature } from "#runtime/feature";
import { DaemonPods, Roller } from "./roller.js";

export const daemonSetRollout = defineFeature({
  name: "daemonset-rollout",
  aliases: ["daemonpodupdater", "daemon-pod-updater-controller"],
  description: "Updates the pods of annotated OnDelete DaemonSets, around nodes that are offline",
  privileged: true,
  workers: 3,
  watches: [DaemonSet, Node, DaemonPods],
  permissions: [
    { kind: ControllerRevision, verbs: ["list"] },
    { kind: DaemonPods, verbs: ["delete"] },
  ],
  start: (context) => new Roller(context).start(),
});
