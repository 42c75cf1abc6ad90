import { CustomResourceDefinition } from "#kube/kinds";
import { defineFeature, type Permission } from "#runtime/feature";
import { SiteWorkload } from "#sites/workload";
import { CHILD_KINDS } from "./children.js";
import { SITE_CRD } from "./prune.js";
import { Reconciler, Sites } from "./reconciler.js";

export const siteWorkload = defineFeature({
  name: "site-workload",
  aliases: ["yurt-app-set", "yurt-app-daemon", "yurt-app-overrider", "platform-admin"].flatMap((name) => [
    name.replaceAll("-", ""),
    `${name}-controller`,
  ]),
  description: "Runs each SiteWorkload's Deployment or StatefulSet at every Site that it selects",
  privileged: true,
  workers: 16,
  watches: [SiteWorkload, Sites, ...CHILD_KINDS],
  permissions: [
    { kind: SiteWorkload, subresource: "status", verbs: ["patch"] },
    { kind: CustomResourceDefinition, name: SITE_CRD, verbs: ["get"] },
    ...CHILD_KINDS.map((kind): Permission => ({ kind, verbs: ["create", "patch", "delete"] })),
  ],
  start: (context) => void new Reconciler(context).start(),
});
