// The API server records which fields each writer owns, and takes a field from its owner when another changes or
// removes it. So berth's own record shows any drift, whatever the server has defaulted or respelled.
import { digest } from "#api/names";
import { appliedBy, type FieldSet, type KubeObject } from "#kube/object";

export const MANAGER = "berth-hosted";

/** Stays the same until berth applies a change, or someone touches what it applied. */
export const sealOf = (object: KubeObject): string =>
  digest(JSON.stringify([object.metadata.uid, appliedBy(MANAGER, object)]));

function pathsIn(fields: FieldSet = {}, prefix = ""): string[] {
  return Object.entries(fields).flatMap(([field, inner]) => {
    if (field === ".") return [];
    const path = field.startsWith("f:") ? `${prefix}.${field.slice(2)}` : `${prefix}[${field.slice(2)}]`;
    const below = pathsIn(inner, path);
    return below.length > 0 ? below : [path];
  });
}

/** What a repair had to take back, and from whom. It names fields and never their values. */
export function describeRepair(before: KubeObject | undefined, after: KubeObject): string {
  if (!before) return "another writer keeps deleting it";
  const ownPaths = (object: KubeObject) => pathsIn(appliedBy(MANAGER, object)?.fieldsV1);
  const kept = new Set(ownPaths(before));
  const lost = new Set(ownPaths(after).filter((path) => !kept.has(path)));
  const rival = before.metadata.managedFields?.find((entry) => pathsIn(entry.fieldsV1).some((path) => lost.has(path)));
  const who = rival?.manager ? JSON.stringify(rival.manager) : "another writer";
  return `${who} keeps changing ${[...lost].slice(0, 3).join(", ") || "it"}`;
}
