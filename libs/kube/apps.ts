import type { Kind, KubeObject } from "./object.js";

const apiVersion = "apps/v1";

export interface Workload extends KubeObject {
  spec: object;
}

export const DaemonSet: Kind<Workload> = { apiVersion, kind: "DaemonSet", plural: "daemonsets", namespaced: true };
export const Deployment: Kind<Workload> = { apiVersion, kind: "Deployment", plural: "deployments", namespaced: true };
export const StatefulSet: Kind<Workload> = {
  apiVersion,
  kind: "StatefulSet",
  plural: "statefulsets",
  namespaced: true,
};
