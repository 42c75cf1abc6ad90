import { Cluster, isPaused } from "#capi/kinds";
import type { Context } from "#runtime/feature";
import type { RemoteCluster } from "./remote-cluster.js";
import { workloadClusters } from "./workload-clusters.js";

/** What a feature keeps for each workload cluster, for as long as it has work there and the Cluster is not paused. */
export class Engagements<T> {
  private readonly open = new Map<string, { state: T; end: AbortController }>();

  constructor(
    private readonly context: Context,
    private readonly feature: {
      hasWork(key: string, cluster: Cluster): boolean;
      /** The signal aborts when the engagement ends. */
      begin(key: string, remote: RemoteCluster, signal: AbortSignal): T;
    },
  ) {
    // First, so that the service hears of a Cluster's deletion before this does.
    context.use(workloadClusters);
    context.on(Cluster, (key) => this.review(key));
  }

  get(key: string): T | undefined {
    return this.open.get(key)?.state;
  }

  /** Call it when the answer of `hasWork` may have changed. */
  review(key: string): void {
    const cluster = this.context.cache(Cluster).get(key);
    if (!cluster || isPaused(cluster, cluster) || !this.feature.hasWork(key, cluster)) {
      this.open.get(key)?.end.abort();
      this.open.delete(key);
    } else if (!this.open.has(key)) {
      const end = new AbortController();
      const remote = this.context.use(workloadClusters).of(cluster.metadata);
      this.open.set(key, { end, state: this.feature.begin(key, remote, end.signal) });
    }
  }
}
