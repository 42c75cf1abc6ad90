import type { Feature } from "#runtime/feature";
import { agent } from "./agent/feature.js";
import { bootstrap } from "./bootstrap/feature.js";
import { clusterInfo } from "./cluster-info/feature.js";
import { csrApprover } from "./csr-approver/feature.js";
import { daemonSetRollout } from "./daemonset-rollout/feature.js";
import { gateway } from "./gateway/feature.js";
import { hostedCluster } from "./hosted-cluster/feature.js";
import { ipaddressclaim } from "./ipaddressclaim/feature.js";
import { ippool } from "./ippool/feature.js";
import { kubevirt } from "./kubevirt/feature.js";
import { machineProviderId } from "./machine-provider-id/feature.js";
import { nodeState } from "./node-state/feature.js";
import { podHold } from "./pod-hold/feature.js";
import { providerId } from "./provider-id/feature.js";
import { serviceAddress } from "./service-address/feature.js";
import { site } from "./site/feature.js";
import { siteHosts } from "./site-hosts/feature.js";
import { siteWorkload } from "./site-workload/feature.js";
import { staticPodSet } from "./static-pod-set/feature.js";
import { vmnetcfg } from "./vmnetcfg/feature.js";

export const features: Feature[] = [
  ippool,
  vmnetcfg,
  nodeState,
  kubevirt,
  providerId,
  ipaddressclaim,
  site,
  serviceAddress,
  gateway,
  siteHosts,
  podHold,
  daemonSetRollout,
  staticPodSet,
  siteWorkload,
  bootstrap,
  machineProviderId,
  csrApprover,
  clusterInfo,
  hostedCluster,
  agent,
];
