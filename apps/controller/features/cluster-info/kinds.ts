import type { V1IngressSpec, V1IngressStatus } from "@kubernetes/client-node";
import type { Kind, KubeObject } from "#kube/object";

export interface Ingress extends KubeObject {
  spec?: V1IngressSpec;
  status?: V1IngressStatus;
}

export const Ingress: Kind<Ingress> = {
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  plural: "ingresses",
  namespaced: true,
};

export interface Route extends KubeObject {
  spec?: { host?: string; tls?: { termination?: string } };
}

export const Route: Kind<Route> = {
  apiVersion: "route.openshift.io/v1",
  kind: "Route",
  plural: "routes",
  namespaced: true,
};

export interface ClusterVersion extends KubeObject {
  spec?: { clusterID?: string };
  status?: {
    desired?: { version?: string };
    history?: { state: string; version?: string }[];
    availableUpdates?: { version: string }[] | null;
    conditions?: { type: string; status: string }[];
  };
}

export const ClusterVersion: Kind<ClusterVersion> = {
  apiVersion: "config.openshift.io/v1",
  kind: "ClusterVersion",
  plural: "clusterversions",
  namespaced: false,
};

export const CLUSTER_VERSION = { name: "version" };
export const CONSOLE_CONFIG = { namespace: "openshift-console", name: "console-config" };
export const API_SLICE = { namespace: "default", name: "kubernetes" };
export const SYSTEM_NAMESPACE = { name: "kube-system" };
/** In berth's namespace. */
export const PAIR_SECRET = "berth-log-server";
