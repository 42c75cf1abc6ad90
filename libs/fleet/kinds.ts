import type { z } from "zod";
import { GROUP, VERSION } from "#api/kinds";
import type { clusterInfo } from "#api/schemas/clusterinfo";
import type { Kind, KubeObject, Ref } from "#kube/object";

export const SYNCED = "ManagedClusterInfoSynced";
export const LOGS_SERVED = "LogsServed";

export type ClusterInfo = KubeObject & z.infer<typeof clusterInfo>;
export type ClusterStatus = NonNullable<ClusterInfo["status"]>;
export const ClusterInfo: Kind<ClusterInfo> = {
  apiVersion: `${GROUP}/${VERSION}`,
  kind: "ClusterInfo",
  plural: "clusterinfos",
  namespaced: true,
  pageSize: 25,
};

export const clusterInfoRef = (cluster: string): Ref => ({ namespace: cluster, name: cluster });
