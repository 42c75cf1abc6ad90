import type { HostedCluster } from "#api/hosted-kinds";
import { findCondition } from "#kube/conditions";
import { keyOf } from "#kube/object";
import { clusterFromFile } from "#remote/from-file";
import type { Context } from "#runtime/feature";
import { abroad } from "./abroad.js";
import { CONFIGURED, Configured, NOT_SERVED } from "./configured.js";
import { holdOn } from "./gate.js";
import { OwnCluster, OwnConfigMap } from "./kinds.js";
import type { Hosting } from "./part.js";
import { imageOf, releaseMapName } from "./release.js";

export interface HostingOptions {
  targetKubeconfig: string;
  infraKubeconfig?: string;
  operateOnRelease?: string;
}

/** The one that is served already, else the oldest. */
function chosenOf(clusters: Iterable<HostedCluster>): HostedCluster | undefined {
  const rank = (cluster: HostedCluster) => {
    const { reason = NOT_SERVED } = findCondition(cluster, CONFIGURED) ?? {};
    return [Number(reason === NOT_SERVED), cluster.metadata.creationTimestamp, cluster.metadata.name].join();
  };
  return [...clusters].sort((a, b) => (rank(a) < rank(b) ? -1 : 1))[0];
}

export function startHosting(context: Context, options: HostingOptions): Hosting {
  const { namespace } = context;
  const clusters = context.cache(OwnCluster);
  const reach = (name: string, file: string | undefined) => {
    const remote = file ? clusterFromFile(context, file, `the ${name} cluster`) : context;
    return abroad(context, name, remote.client);
  };

  let chosen = "";
  const cluster = () => {
    const now = clusters.get(chosen) ?? chosenOf(clusters.values());
    chosen = now ? keyOf(now.metadata) : "";
    return now;
  };
  const hold = () => {
    const now = cluster();
    return now && holdOn(now, options.operateOnRelease, Date.now());
  };
  const images = () =>
    context.cache(OwnConfigMap).get(keyOf({ namespace, name: releaseMapName(cluster()?.spec ?? {}) ?? "" }));
  const configured = new Configured(context, { cluster, hold });

  const listeners: (() => void)[] = [];
  let last = "";
  const changes = context.queue(async () => {
    const { metadata } = cluster() ?? {};
    const { reason, until } = hold() ?? {};
    const state = JSON.stringify([metadata?.uid, metadata?.generation, reason, images()?.data]);
    if (state !== last) for (const listener of listeners) listener();
    last = state;
    configured.review();
    return until ? { requeueAfterMs: until - Date.now() } : undefined;
  });
  context.on(OwnCluster, () => changes.add(""));
  context.on(OwnConfigMap, () => changes.add(""));

  return {
    context,
    guest: reach("guest", options.targetKubeconfig),
    infra: reach("infrastructure", options.infraKubeconfig),
    cluster,
    hold,
    active: () => (hold() ? undefined : cluster()),
    onChange(listener) {
      listeners.push(listener);
      listener();
    },
    image: (component) => imageOf(cluster()?.spec ?? {}, images(), component),
    report: (subject, problem) => configured.report(subject, problem),
    awaitPasses: () => configured.awaitPasses(),
  };
}
