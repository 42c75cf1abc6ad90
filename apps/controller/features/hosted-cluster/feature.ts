import { HostedCluster } from "#api/hosted-kinds";
import { allOf, defineFeature, permissionToWatch } from "#runtime/feature";
import { oneOf, optionalFlag } from "#runtime/flags";
import { startHosting } from "./hosting.js";
import { OwnCluster, OwnConfigMap } from "./kinds.js";
import { machineParts } from "./machines/index.js";
import type { Part } from "./part.js";
import { authorities } from "./report/authorities.js";
import { guestStatus, nodeCount } from "./report/status.js";
import { resources } from "./resources/part.js";

const parts: Part[] = [resources, authorities, guestStatus, nodeCount, ...machineParts];

const needsIn = (cluster: "home" | "guest" | "infra") => allOf(parts.flatMap((part) => part[cluster] ?? []));

const [home, guest, infra] = [needsIn("home"), needsIn("guest"), needsIn("infra")];

export const hostedCluster = defineFeature({
  name: "hosted-cluster",
  description: "Keep the guest cluster of a HostedCluster configured",
  offByDefault: true,
  privileged: true,
  workers: 10,
  flags: {
    targetKubeconfig: optionalFlag<string>("file", "The guest cluster's kubeconfig, for hosted-cluster"),
    infraKubeconfig: optionalFlag<string>(
      "file",
      "The kubeconfig of the cluster that runs the guest's VMs (default: this one)",
    ),
    operateOnRelease: optionalFlag<string>(
      "release",
      "Leave the guest alone unless this is its HostedCluster's spec.release",
    ),
    hostedParts: optionalFlag(
      "list",
      `The parts of hosted-cluster to run (default: all of ${parts.map(({ name }) => name).join(", ")})`,
      (list) => list.split(",").map((name) => oneOf(parts.map((part) => part.name))(name.trim())),
    ),
  },
  watches: [OwnCluster, OwnConfigMap, ...home.watches],
  permissions: [
    { kind: HostedCluster, subresource: "status", local: true, verbs: ["patch"] },
    ...home.permissions,
    // The VMs may run in this cluster and namespace.
    ...infra.watches.map((watch) => permissionToWatch({ ...watch, local: true })),
    ...infra.permissions,
  ],
  abroad: { guest, infra },
  check: ({ targetKubeconfig }) => (targetKubeconfig ? [] : ["--target-kubeconfig: hosted-cluster needs it"]),
  start(context, { targetKubeconfig = "", hostedParts, ...options }) {
    const hosting = startHosting(context, { ...options, targetKubeconfig });
    for (const part of parts) if (hostedParts?.includes(part.name) ?? true) part.start(hosting);
  },
});
