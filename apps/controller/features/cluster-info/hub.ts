import { heartbeatOf } from "#fleet/heartbeat";
import { ClusterInfo, type ClusterStatus, clusterInfoRef } from "#fleet/kinds";
import type { Client } from "#kube/client";
import { isConflict, isNotFound } from "#kube/errors";
import { Lease } from "#kube/kinds";
import { mergePatch } from "#kube/same";
import { clusterFromFile } from "#remote/from-file";
import type { Context } from "#runtime/feature";
import { Followed } from "./followed.js";

/** This cluster's ClusterInfo and its heartbeat on the hub. */
export class Hub {
  private readonly client: Client;
  private readonly followed: Followed<ClusterInfo>;
  /** The answer to the last request, for as long as the watch shows what it showed before that. */
  private ahead?: { of: ClusterInfo | undefined; object: ClusterInfo | undefined };

  constructor(context: Context, kubeconfig: string, cluster: string, onChange: (now?: ClusterInfo) => void) {
    this.client = clusterFromFile(context, kubeconfig, "the hub").client;
    this.followed = new Followed({ ...context, client: this.client }, ClusterInfo, clusterInfoRef(cluster), () => {
      if (this.ahead?.of !== this.followed.object) this.ahead = undefined;
      onChange(this.followed.object);
    });
  }

  get isStarting(): boolean {
    return this.followed.health.state === "starting";
  }

  /** Creates it if it is missing. Throws why the hub cannot be used. */
  async read(signal: AbortSignal): Promise<ClusterInfo> {
    const { health, object, ref } = this.followed;
    if (health.state === "broken") throw new Error(health.cause);
    if (health.state === "absent")
      throw new Error("it lacks the CRD; apply deploy/crds/clusterinfos.berth.dev.yaml there");
    const known = this.ahead ? this.ahead.object : object;
    return known ?? this.write(() => this.client.create(ClusterInfo, { metadata: ref }, { signal }));
  }

  /** Sends only the fields that differ. */
  async writeStatus({ metadata, status: stored }: ClusterInfo, status: ClusterStatus, signal: AbortSignal) {
    const patch = { metadata: { resourceVersion: metadata.resourceVersion }, status: mergePatch(stored, status) };
    await this.write(() => this.client.patch(ClusterInfo, metadata, patch, { subresource: "status", signal }));
  }

  async beat(now: number, signal: AbortSignal): Promise<void> {
    await this.client.apply(Lease, heartbeatOf(this.followed.ref.name, now), { signal });
  }

  private async write(request: () => Promise<ClusterInfo>): Promise<ClusterInfo> {
    const of = this.followed.object;
    const remember = (object: ClusterInfo | undefined) => {
      if (this.followed.object === of) this.ahead = { of, object };
    };
    try {
      const object = await request();
      remember(object);
      return object;
    } catch (error) {
      if (isConflict(error) || isNotFound(error)) remember(await this.client.get(ClusterInfo, this.followed.ref));
      throw error;
    }
  }
}
