import { Machine, MachineSet } from "#capi/kinds";
import { Namespace, Node, Secret } from "#kube/kinds";
import { GuestNode } from "../kinds.js";
import type { Part } from "../part.js";
import { OwnMachine, OwnMachineSet } from "./roster.js";
import { upgradeNodes } from "./upgrade-nodes.js";
import { Payloads, UpgradePods } from "./upgrade-objects.js";
import { upgradeSets } from "./upgrade-sets.js";

/** Brings a MachineSet's nodes to a new configuration without replacing them. */
export const upgrader: Part = {
  name: "inplaceupgrader",
  home: {
    watches: [OwnMachine, OwnMachineSet],
    permissions: [
      { kind: Machine, local: true, verbs: ["patch"] },
      { kind: MachineSet, local: true, verbs: ["patch"] },
      { kind: Secret, local: true, verbs: ["get"] },
    ],
  },
  guest: {
    watches: [GuestNode, UpgradePods, Payloads],
    permissions: [
      { kind: Node, verbs: ["patch"] },
      { kind: Namespace, verbs: ["get", "create"] },
      { kind: UpgradePods, verbs: ["create", "delete"] },
      { kind: Payloads, verbs: ["create", "delete"] },
    ],
  },
  start(hosting) {
    upgradeSets(hosting);
    upgradeNodes(hosting);
  },
};
