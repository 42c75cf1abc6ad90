import type { Client } from "./client.js";
import type { Kind, KubeObject } from "./object.js";

export const hasFinalizer = ({ metadata }: KubeObject, finalizer: string): boolean =>
  metadata.finalizers?.includes(finalizer) ?? false;

/** Adds or removes one finalizer, if need be, by compare-and-swap. */
export async function setFinalizer(
  client: Client,
  kind: Kind,
  { metadata }: KubeObject,
  finalizer: string,
  held: boolean,
): Promise<void> {
  const { resourceVersion, finalizers: before = [] } = metadata;
  if (before.includes(finalizer) === held) return;
  const finalizers = held ? [...before, finalizer] : before.filter((other) => other !== finalizer);
  await client.patch(kind, metadata, { metadata: { resourceVersion, finalizers } });
}
