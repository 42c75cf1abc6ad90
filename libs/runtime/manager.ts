import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { LEADER_LEASE } from "#api/names";
import { Event, Lease } from "#kube/kinds";
import { Election } from "#kube/leader";
import { Caches } from "./caches.js";
import { aborted, type Daemon } from "./daemon.js";
import { type Feature, type Needs, needsOf } from "./feature.js";
import { leader, reconciles } from "./metrics.js";
import { Term } from "./term.js";

/** What the controller needs whichever features run. */
export const managerNeeds: Needs = {
  watches: [],
  permissions: [
    { kind: Event, verbs: ["create"] },
    { kind: Lease, local: true, verbs: ["get", "create", "update"] },
  ],
};

export interface ManagerOptions extends Record<string, unknown> {
  controllers: Feature[];
  noLeaderElection: boolean;
  leaderLeaseSeconds: number;
}

/** Runs the chosen features whenever this process leads, until it is told to stop. */
export async function runFeatures(daemon: Daemon, options: ManagerOptions): Promise<void> {
  const { log, metrics, health, namespace, signal } = daemon;
  const features = options.controllers.filter((feature) => feature.isWanted?.(options) ?? true);
  // A stand-by fills its caches too, so that it takes over at once.
  const caches = new Caches(
    daemon,
    features.flatMap((feature) => needsOf(feature).watches),
  );
  const identity = `${hostname()}_${randomBytes(4).toString("hex")}`;
  const election = options.noLeaderElection
    ? undefined
    : new Election(daemon.client, {
        lease: { namespace, name: LEADER_LEASE },
        identity,
        log,
        durationMs: options.leaderLeaseSeconds * 1000,
      });
  const leading = () => election?.leading ?? true;
  const countReconcile = metrics.count(reconciles);
  metrics.collect(leader, (report) => report(Number(leading())));
  health.notReadyWhile(() => caches.problems());
  health.notReadyWhile(() =>
    election?.trouble ? [`cannot use the Lease ${namespace}/${LEADER_LEASE}: ${election.trouble}`] : [],
  );

  const standing = new Term({ daemon, features, caches, client: daemon.client, signal, countReconcile }).stand(options);
  while (!signal.aborted) {
    await election?.win(signal);
    if (signal.aborted) break;
    if (election) log.info({ identity }, "leading");

    const end = new AbortController();
    setMaxListeners(Infinity, end.signal);
    const client = daemon.client.with({
      signal: end.signal,
      beforeWrite() {
        if (!leading()) throw new Error("no longer the leader");
      },
    });
    await Promise.all([
      new Term({ daemon, features, caches, client, signal: end.signal, countReconcile }).run(options, standing),
      (election?.hold(signal) ?? aborted(signal)).then(() => end.abort()),
    ]);
    if (!signal.aborted) log.warn("lost the leader Lease; standing by");
  }
  await election?.resign();
}
