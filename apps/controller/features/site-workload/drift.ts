import type { FieldSet } from "#kube/object";
import { type Child, REVISION } from "./children.js";

/**
 * Whether a child is as berth wants it. Values cannot be compared, since the API server and webhooks rewrite them
 * (a `cpu` of 0.5 comes back as 500m). But whoever changes or removes a field takes it out of berth's field set.
 */
export function isCurrent(stored: Child, { metadata, spec }: Child): boolean {
  const { labels, annotations, ownerReferences } = metadata;
  return (
    stored.metadata.annotations?.[REVISION] === annotations?.[REVISION] &&
    stored.applied !== undefined &&
    covers(JSON.parse(stored.applied) as FieldSet, { metadata: { labels, annotations, ownerReferences }, spec })
  );
}

function covers(fields: FieldSet | undefined, value: unknown): boolean {
  if (isEmpty(value)) return true;
  if (!fields) return false;
  const steps = Object.keys(fields);
  // No steps: the value is owned whole.
  if (steps.length === 0 || typeof value !== "object") return true;
  if (!Array.isArray(value))
    return Object.entries(value as object).every(([key, inner]) => covers(fields[`f:${key}`], inner));
  const findItem = itemFinder(fields);
  return value.every((item) => covers(findItem(item), item));
}

const isEmpty = (value: unknown): boolean =>
  value === undefined || value === null || (typeof value === "object" && Object.values(value).every(isEmpty));

/** A list's items are known by their key fields (`k:`), or in a set by their values (`v:`). */
function itemFinder(fields: FieldSet): (item: unknown) => FieldSet | undefined {
  const keyed = Object.keys(fields).flatMap((step) =>
    step.startsWith("k:") ? [{ key: JSON.parse(step.slice(2)) as Record<string, unknown>, step }] : [],
  );
  const names = Object.keys(keyed[0]?.key ?? {});
  // A port's protocol is the only key field with a default.
  const idOf = (item: Record<string, unknown>) => JSON.stringify(names.map((name) => item[name] ?? "TCP"));
  const items = new Map(keyed.map(({ key, step }) => [idOf(key), fields[step]]));
  return (item) =>
    typeof item === "object" && item
      ? items.get(idOf(item as Record<string, unknown>))
      : fields[`v:${JSON.stringify(item)}`];
}
