import type { V1Endpoint, V1ServiceSpec, V1ServiceStatus } from "@kubernetes/client-node";
import type { Kind, KubeObject } from "./object.js";

export const SERVICE_NAME_LABEL = "kubernetes.io/service-name";

export interface Service extends KubeObject {
  spec?: V1ServiceSpec;
  status?: V1ServiceStatus;
}

export const Service: Kind<Service> = { apiVersion: "v1", kind: "Service", plural: "services", namespaced: true };

export interface EndpointSlice extends KubeObject {
  addressType: string;
  ports?: { name?: string; port?: number; protocol?: string }[];
  endpoints?: V1Endpoint[] | null;
}

export const EndpointSlice: Kind<EndpointSlice> = {
  apiVersion: "discovery.k8s.io/v1",
  kind: "EndpointSlice",
  plural: "endpointslices",
  namespaced: true,
};
