import { type Condition, condition, findCondition, type Verdict } from "#kube/conditions";
import { isNotFound } from "#kube/errors";
import type { Kind, KubeObject } from "#kube/object";
import { sameJson } from "#kube/same";
import type { Context } from "./feature.js";

type WithStatus = KubeObject & { status?: { conditions?: Condition[] } };

/** One feature's share of a status that several write. */
export interface Share<T extends WithStatus> {
  manager: string;
  fields: Omit<NonNullable<T["status"]>, "conditions">;
  /** By condition type. An undefined one is removed. */
  verdicts: Record<string, Verdict | undefined>;
}

/** Writes a share if it differs, with an Event for each fault that is new. */
export async function writeShare<T extends WithStatus>(
  { client, events }: Context,
  kind: Kind<T>,
  object: T,
  { manager, fields, verdicts }: Share<T>,
  isFault = ({ status }: Condition) => status === "False",
): Promise<void> {
  const wanted = Object.entries(verdicts).map(([type, verdict]) => ({
    type,
    now: verdict && condition(object, type, verdict, Date.now()),
  }));
  const stored: Record<string, unknown> = object.status ?? {};
  const unchanged =
    Object.entries(fields).every(([field, value]) => sameJson(value, stored[field])) &&
    wanted.every(({ type, now }) => sameJson(now, findCondition(object, type)));
  if (unchanged) return;

  const conditions = wanted.flatMap(({ now }) => now ?? []);
  const { name, namespace, resourceVersion } = object.metadata;
  const share = { metadata: { name, namespace, resourceVersion }, status: { ...fields, conditions } } as Partial<T> &
    KubeObject;
  try {
    await client.apply(kind, share, { manager, subresource: "status" });
  } catch (error) {
    if (isNotFound(error)) return;
    throw error;
  }
  for (const now of conditions) {
    if (isFault(now) && now.reason !== findCondition(object, now.type)?.reason)
      events.warn(kind, object.metadata, now.reason, now.message);
  }
}
