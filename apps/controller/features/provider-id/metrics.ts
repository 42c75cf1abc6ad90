import { gauge } from "#runtime/metrics";

export const providerIdNodes = gauge(
  "berth_provider_id_nodes",
  "Nodes by the reason of their ProviderID condition.",
  "reason",
);
