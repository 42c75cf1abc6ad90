import type { V1NodeSpec } from "@kubernetes/client-node";
import type { Kind, KubeObject } from "./object.js";

export interface Node extends KubeObject {
  spec?: Pick<V1NodeSpec, "providerID" | "taints" | "podCIDRs" | "unschedulable">;
  status?: {
    /** A cache keeps only these two. */
    capacity?: { cpu?: string; memory?: string };
    nodeInfo?: { systemUUID?: string };
    addresses?: { type: string; address: string }[];
    /** A cache keeps only Ready. */
    conditions?: { type: string; status: string; lastTransitionTime?: string }[];
  };
}

export const Node: Kind<Node> = {
  apiVersion: "v1",
  kind: "Node",
  plural: "nodes",
  namespaced: false,
  trim: ({ metadata: { name, uid, resourceVersion, labels, annotations }, spec, status }) => ({
    metadata: { name, uid, resourceVersion, labels, annotations },
    spec: {
      providerID: spec?.providerID,
      taints: spec?.taints,
      podCIDRs: spec?.podCIDRs,
      unschedulable: spec?.unschedulable,
    },
    status: {
      capacity: status?.capacity && { cpu: status.capacity.cpu, memory: status.capacity.memory },
      nodeInfo: { systemUUID: status?.nodeInfo?.systemUUID },
      addresses: status?.addresses,
      conditions: status?.conditions
        ?.filter(({ type }) => type === "Ready")
        .map(({ type, status, lastTransitionTime }) => ({ type, status, lastTransitionTime })),
    },
  }),
};

export const Namespace: Kind = {
  apiVersion: "v1",
  kind: "Namespace",
  plural: "namespaces",
  namespaced: false,
  trim: ({ metadata: { name, resourceVersion, labels } }) => ({ metadata: { name, resourceVersion, labels } }),
};

export interface Secret extends KubeObject {
  type?: string;
  /** Values are in base64. */
  data?: Record<string, string>;
}

export const Secret: Kind<Secret> = { apiVersion: "v1", kind: "Secret", plural: "secrets", namespaced: true };

export interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
  /** Values are in base64. */
  binaryData?: Record<string, string>;
}

export const ConfigMap: Kind<ConfigMap> = {
  apiVersion: "v1",
  kind: "ConfigMap",
  plural: "configmaps",
  namespaced: true,
};

export interface Lease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export const Lease: Kind<Lease> = {
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  plural: "leases",
  namespaced: true,
};

/** A Lease's times need exactly six decimals. */
export function microTime(ms: number): string {
  return new Date(ms).toISOString().replace("Z", "000Z");
}

export interface Event extends KubeObject {
  involvedObject: { apiVersion: string; kind: string; name: string; namespace?: string; uid?: string };
  type: "Normal" | "Warning";
  reason: string;
  message: string;
  source?: { component: string };
  firstTimestamp?: string;
  lastTimestamp?: string;
  count?: number;
}

export const Event: Kind<Event> = { apiVersion: "v1", kind: "Event", plural: "events", namespaced: true };

export interface CustomResourceDefinition extends KubeObject {
  spec: object;
}

export const CustomResourceDefinition: Kind<CustomResourceDefinition> = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  namespaced: false,
};

export const ServiceAccount: Kind = {
  apiVersion: "v1",
  kind: "ServiceAccount",
  plural: "serviceaccounts",
  namespaced: true,
};
