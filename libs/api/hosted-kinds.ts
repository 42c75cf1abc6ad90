import type { z } from "zod";
import type { Kind, KubeObject } from "#kube/object";
import { GROUP, VERSION } from "./kinds.js";
import type { hostedCluster } from "./schemas/hostedcluster.js";

export type HostedCluster = KubeObject & z.infer<typeof hostedCluster>;
export const HostedCluster: Kind<HostedCluster> = {
  apiVersion: `${GROUP}/${VERSION}`,
  kind: "HostedCluster",
  plural: "hostedclusters",
  namespaced: true,
};
