import { daemonFlags } from "#runtime/daemon";
import type { Feature } from "#runtime/feature";
import { presetFlag, switchFlag, wholeNumber } from "#runtime/flags";
import { describeFeatures, registryFlags } from "#runtime/registry";
import { features } from "./features/index.js";

export const commandLine = {
  name: "berth-controller",
  description: "Allocates addresses from IPPools, and tells each node's agent what to serve.",
  epilogue: describeFeatures(features),
  flags: {
    ...daemonFlags(9470),
    noLeaderElection: switchFlag("Act at once, without the leader Lease. Addresses stay safe with several controllers"),
    leaderLeaseSeconds: presetFlag(
      "n",
      "How long a leader that has gone silent keeps the Lease",
      "15",
      wholeNumber(3, 600),
    ),
    createCrds: switchFlag("Create or update berth's CRDs at start"),
    ...registryFlags(features),
  },
  check: (options: { controllers?: Feature[] }) =>
    (options.controllers ?? []).flatMap((feature) => feature.check?.(options) ?? []),
};
