import { gauge } from "#runtime/metrics";

export const heldPods = gauge(
  "berth_site_held_pods",
  "Pods whose unreachable toleration berth has made endless.",
  "site",
);
export const silentNodes = gauge(
  "berth_site_silent_nodes",
  "Nodes with a silent kubelet at a Site with holdFor: held (Heard, Asking, NoWitness) or released (Missed, Expired).",
  "site",
  "state",
);
