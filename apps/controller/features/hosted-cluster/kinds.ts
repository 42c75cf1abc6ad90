import { HostedCluster } from "#api/hosted-kinds";
import { ConfigMap, Secret } from "#kube/kinds";

export const OwnCluster = { ...HostedCluster, local: true };
export const OwnConfigMap = { ...ConfigMap, local: true };
export const OwnSecret = { ...Secret, local: true };
