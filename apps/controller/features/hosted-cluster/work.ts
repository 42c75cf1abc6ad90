import type { HostedCluster } from "#api/hosted-kinds";
import type { Client } from "#kube/client";
import { isConflict, messageOf } from "#kube/errors";
import type { InformerHealth } from "#kube/informer";
import type { Kind, KubeObject } from "#kube/object";
import type { Reconcile } from "#kube/queue";
import { Unreachable } from "#remote/remote-cluster";
import type { Hosting } from "./part.js";

export interface Outcome {
  problem?: string;
  requeueAfterMs?: number;
}

/** Does nothing while the HostedCluster is on hold, and shows there what goes wrong. */
export function gated(
  { active, report }: Hosting,
  subjectOf: (key: string) => string,
  work: (key: string, cluster: HostedCluster) => Promise<Outcome | void>,
): Reconcile {
  return async (key) => {
    const cluster = active();
    if (!cluster) return undefined;
    try {
      const outcome = await work(key, cluster);
      report(subjectOf(key), outcome?.problem);
      return outcome;
    } catch (error) {
      // An outage is told once, and not for each node.
      if (!isConflict(error) && !(error instanceof Unreachable)) report(subjectOf(key), messageOf(error));
      throw error;
    }
  };
}

export function troubleWith(caches: { health: InformerHealth; kind: Kind }[]): string | undefined {
  for (const { health, kind } of caches) {
    if (health.state === "absent") return `the CRD of ${kind.plural} is not installed`;
    if (health.state === "broken") return `cannot watch ${kind.plural}: ${health.cause}`;
  }
  return undefined;
}

/** Cached objects that this process has since changed. The cache will tell of the new one, so work can wait for that. */
export const superseded = new WeakSet<KubeObject>();

export const isBehind = (...objects: (KubeObject | undefined)[]): boolean =>
  objects.some((object) => object && superseded.has(object));

/** Undefined removes an annotation. */
export type Annotations = Record<string, string | undefined>;

/** Writes the annotations that differ, by compare-and-swap, and gives the object as it then is. */
export async function annotate<T extends KubeObject>(
  client: Client,
  kind: Kind<T>,
  object: T,
  wanted: Annotations,
  spec?: object,
): Promise<T> {
  const { annotations: present = {}, resourceVersion } = object.metadata;
  const changes = Object.entries(wanted).filter(([key, value]) => present[key] !== value);
  if (changes.length === 0 && !spec) return object;
  const annotations = Object.fromEntries(changes.map(([key, value]) => [key, value ?? null]));
  const written = await client.patch(kind, object.metadata, { metadata: { resourceVersion, annotations }, spec });
  if (written.metadata.resourceVersion !== resourceVersion) superseded.add(object);
  return written;
}
