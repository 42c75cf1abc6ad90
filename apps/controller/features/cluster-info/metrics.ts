import { gauge } from "#runtime/metrics";

export const hubReachable = gauge("berth_hub_reachable", "1 while cluster-info can keep its ClusterInfo on the hub.");
