import * as z from "zod";
import { ClusterInfo, LOGS_SERVED, SYNCED } from "#fleet/kinds";
import type { CustomResourceDefinition } from "#kube/kinds";
import type { Kind } from "#kube/object";
import { ROLLED_OUT, StaticPodSet } from "#rollout/static-kinds";
import { Site } from "#sites/kinds";
import { SiteWorkload } from "#sites/workload";
import {
  BOOTSTRAP_KINDS,
  K0sControllerConfig,
  K0sControllerConfigTemplate,
  K0sWorkerConfig,
  K0sWorkerConfigTemplate,
} from "./bootstrap-kinds.js";
import { HostedCluster } from "./hosted-kinds.js";
import { GROUP, IPBlock, IPPool, NodeState, VERSION, VirtualMachineNetworkConfig } from "./kinds.js";
import { PROVIDER_ID_CONDITION } from "./names.js";
import { controllerConfig, controllerConfigTemplate, workerConfig, workerConfigTemplate } from "./schemas/bootstrap.js";
import { clusterInfo } from "./schemas/clusterinfo.js";
import { hostedCluster } from "./schemas/hostedcluster.js";
import { ipBlock } from "./schemas/ipblock.js";
import { ipPool } from "./schemas/ippool.js";
import { nodeState } from "./schemas/nodestate.js";
import { site } from "./schemas/site.js";
import { siteWorkload } from "./schemas/siteworkload.js";
import { staticPodSet } from "./schemas/staticpodset.js";
import { vmNetworkConfig } from "./schemas/vmnetcfg.js";

const column = (name: string, jsonPath: string, type = "string") => ({ name, type, jsonPath });
const wide = (name: string, jsonPath: string, type?: string) => ({ ...column(name, jsonPath, type), priority: 1 });
const conditionPath = (type: string, field = "status") => `.status.conditions[?(@.type=="${type}")].${field}`;

function clusterApiLabels(kind: Kind): Record<string, string> | undefined {
  // clusterctl moves only objects of the kinds that it finds by this label.
  const moved = { "clusterctl.cluster.x-k8s.io": "" };
  const contracts = { "cluster.x-k8s.io/v1beta1": VERSION, "cluster.x-k8s.io/v1beta2": VERSION };
  if (BOOTSTRAP_KINDS.includes(kind)) return { ...moved, ...contracts };
  return kind === IPPool ? moved : undefined;
}

const bootstrapColumns = [
  column("Ready", conditionPath("Ready")),
  column("Reason", conditionPath("Ready", "reason")),
  wide("Token-Expires", ".status.tokenExpires"),
];

function define(kind: Kind, schema: z.ZodObject, shortName: string, columns: object[]): CustomResourceDefinition {
  const openAPIV3Schema = z.toJSONSchema(schema, {
    target: "openapi-3.0",
    io: "input",
    override({ jsonSchema }) {
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: {
      name: `${kind.plural}.${GROUP}`,
      labels: clusterApiLabels(kind),
    },
    spec: {
      group: GROUP,
      scope: kind.namespaced ? "Namespaced" : "Cluster",
      names: {
        kind: kind.kind,
        plural: kind.plural,
        singular: kind.kind.toLowerCase(),
        shortNames: [shortName],
        categories: ["berth"],
      },
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          subresources: "status" in schema.shape ? { status: {} } : undefined,
          additionalPrinterColumns: [...columns, column("Age", ".metadata.creationTimestamp", "date")],
          schema: { openAPIV3Schema },
        },
      ],
    },
  };
}

export function crds(): CustomResourceDefinition[] {
  return [
    define(IPPool, ipPool, "bpool", [
      column("Network", ".spec.networkName"),
      column("CIDR", ".spec.ipv4Config.cidr"),
      column("Used", ".status.ipv4.used", "integer"),
      column("Available", ".status.ipv4.available", "integer"),
      column("Ready", conditionPath("Ready")),
      column("Served", conditionPath("Served")),
      column("Conflict", conditionPath("Conflict")),
      wide("Server", ".status.serverIP"),
      wide("Speakers", ".status.speakers"),
    ]),
    define(VirtualMachineNetworkConfig, vmNetworkConfig, "bclaim", [
      column("VM", ".spec.vmName"),
      column("Address", ".status.networkConfigs[0].allocatedIPAddress"),
      column("Allocated", conditionPath("Allocated")),
      column("Reason", conditionPath("Allocated", "reason")),
      wide("Network", ".spec.networkConfigs[0].networkName"),
      wide("MAC", ".spec.networkConfigs[0].macAddress"),
    ]),
    define(IPBlock, ipBlock, "bblock", [column("Network", ".spec.network"), column("CIDR", ".spec.cidr")]),
    define(Site, site, "bsite", [
      column("Nodes", ".status.nodes", "integer"),
      column("Ready", ".status.readyNodes", "integer"),
      column("Gateway", ".status.gateways[0].node"),
      wide("Service pool", ".spec.servicePool"),
      wide("Hold for", ".spec.holdFor"),
    ]),
    define(SiteWorkload, siteWorkload, "bworkload", [
      column("Sites", ".status.sites", "integer"),
      column("Ready", ".status.readySites", "integer"),
      column("Updated", ".status.updatedSites", "integer"),
      column("Failed", ".status.failedSites", "integer"),
      column("Reason", conditionPath("Ready", "reason")),
    ]),
    define(StaticPodSet, staticPodSet, "bstatic", [
      column("Revision", ".status.revision"),
      column("Nodes", ".status.nodes", "integer"),
      column("Updated", ".status.updatedNodes", "integer"),
      column("Offline", ".status.offlineNodes", "integer"),
      column("State", conditionPath(ROLLED_OUT, "reason")),
    ]),
    define(NodeState, nodeState, "bnode", [
      // A column shows only the first match, so both of these are about one segment.
      column("Failing", ".status.segments[?(@.ready==false)].interface"),
      column("Problem", ".status.segments[?(@.ready==false)].reason"),
      column("Provider-ID", conditionPath(PROVIDER_ID_CONDITION, "reason")),
      wide("Reported-ID", ".status.providerID.value"),
      wide("Source", ".status.providerID.source"),
    ]),
    define(ClusterInfo, clusterInfo, "binfo", [
      column("Version", ".status.version"),
      column("Nodes", ".status.nodeCount", "integer"),
      column("Ready", ".status.readyNodeCount", "integer"),
      column("Synced", conditionPath(SYNCED)),
      column("Logs", conditionPath(LOGS_SERVED, "reason")),
      wide("ID", ".status.clusterID"),
    ]),
    define(HostedCluster, hostedCluster, "bhosted", [
      column("Version", ".status.version"),
      column("Nodes", ".status.nodeCount", "integer"),
      column("Available", conditionPath("Available")),
      column("State", conditionPath("Configured", "reason")),
      column("Contested", conditionPath("Contested")),
      wide("Release", ".status.release"),
    ]),
    define(K0sWorkerConfig, workerConfig, "bworker", bootstrapColumns),
    define(K0sControllerConfig, controllerConfig, "bcontroller", bootstrapColumns),
    define(K0sWorkerConfigTemplate, workerConfigTemplate, "bworkertemplate", []),
    define(K0sControllerConfigTemplate, controllerConfigTemplate, "bcontrollertemplate", []),
  ];
}
