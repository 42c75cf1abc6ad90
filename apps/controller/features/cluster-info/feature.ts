import { EventEmitter } from "node:events";
import { IPPool } from "#api/kinds";
import { HEARTBEAT_LEASE } from "#fleet/heartbeat";
import { ClusterInfo } from "#fleet/kinds";
import { ConfigMap, Lease, Namespace, Node, Secret } from "#kube/kinds";
import { EndpointSlice, Service } from "#kube/networking";
import { Pod } from "#kube/pods";
import { defineFeature, type Permission } from "#runtime/feature";
import { flagName } from "#runtime/flags";
import { flags, wantsLogServer } from "./flags.js";
import { Hub } from "./hub.js";
import {
  API_SLICE,
  CLUSTER_VERSION,
  ClusterVersion,
  CONSOLE_CONFIG,
  Ingress,
  PAIR_SECRET,
  Route,
  SYSTEM_NAMESPACE,
} from "./kinds.js";
import { LogServer } from "./log-server.js";
import { Reporter } from "./reporter.js";

const verbs: Permission["verbs"] = ["list", "watch"];

export const clusterInfo = defineFeature({
  name: "cluster-info",
  description: "Reports this cluster to a hub, and serves its containers' logs to the hub's readers",
  offByDefault: true,
  privileged: true,
  workers: 1,
  flags,
  watches: [Node, IPPool],
  permissions: [
    { kind: Namespace, name: SYSTEM_NAMESPACE.name, verbs },
    { kind: EndpointSlice, name: API_SLICE.name, verbs },
    { kind: ConfigMap, name: CONSOLE_CONFIG.name, verbs },
    { kind: ClusterVersion, name: CLUSTER_VERSION.name, verbs },
    ...[Ingress, Service, Route].map((kind) => ({ kind, verbs })),
    { kind: Secret, local: true, name: PAIR_SECRET, verbs },
    { kind: Secret, local: true, verbs: ["create"] },
    { kind: Pod, subresource: "log", verbs: ["get"] },
  ],
  abroad: {
    hub: {
      watches: [{ ...ClusterInfo, local: true }],
      permissions: [
        { kind: ClusterInfo, local: true, verbs: ["create"] },
        { kind: ClusterInfo, local: true, subresource: "status", verbs: ["patch"] },
        // Unlike a POST, an apply that creates is authorised by name.
        { kind: Lease, local: true, name: HEARTBEAT_LEASE, verbs: ["create", "patch"] },
      ],
    },
  },
  check: (options) =>
    (["hubKubeconfig", "clusterName"] as const)
      // A flag that did not parse has no key, and has its own error.
      .filter((key) => key in options && !options[key])
      .map((key) => `${flagName(key)}: cluster-info needs it`),
  stand(context, options) {
    const changes = new EventEmitter();
    const tell = () => changes.emit("change");
    const logServer = wantsLogServer(options) ? new LogServer(context, options, tell) : undefined;
    const hub = new Hub(context, options.hubKubeconfig ?? "", options.clusterName ?? "", (now) => {
      logServer?.obey(now?.spec);
      tell();
    });
    return { changes, hub, logServer };
  },
  start(context, options, { changes, hub, logServer }) {
    const { wake } = new Reporter(context, options, hub, logServer);
    changes.on("change", wake);
    context.signal.addEventListener("abort", () => changes.off("change", wake));
  },
});
