import { HostedCluster } from "#api/hosted-kinds";
import { Secret } from "#kube/kinds";
import { INVENTORY } from "../keeper/inventory.js";
import { OwnSecret } from "../kinds.js";
import type { Part } from "../part.js";
import { cleanUpOnDeletion } from "./clean-up.js";
import { keepResources } from "./keep.js";
import { guardWebhooks, OwnService, WEBHOOK_KINDS } from "./webhooks.js";

/** A bundle may hold any kind, roles among them. */
const Anything = { apiVersion: "*/*", kind: "*", plural: "*", namespaced: false };

export const resources: Part = {
  name: "resources",
  home: {
    watches: [OwnSecret, OwnService],
    permissions: [
      { kind: Secret, name: INVENTORY, local: true, verbs: ["create", "patch"] },
      { kind: HostedCluster, local: true, verbs: ["patch"] },
    ],
  },
  guest: {
    watches: WEBHOOK_KINDS,
    permissions: [{ kind: Anything, verbs: ["get", "list", "watch", "create", "patch", "delete", "bind", "escalate"] }],
  },
  start(hosting) {
    keepResources(hosting);
    guardWebhooks(hosting);
    cleanUpOnDeletion(hosting);
  },
};
