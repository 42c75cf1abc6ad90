export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

/** A tree of fields, as the API server records who owns them. */
export interface FieldSet {
  [step: string]: FieldSet;
}

export interface ManagedFields {
  manager?: string;
  operation?: string;
  time?: string;
  fieldsV1?: FieldSet;
}

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
  managedFields?: ManagedFields[];
}

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
}

export interface Ref {
  name: string;
  namespace?: string;
}

/** Where a kind lives in the API, and the type of its objects. */
export interface Kind<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** What an informer tries if `apiVersion` is not served. */
  olderVersions?: string[];
  /** How many to list at a time, for a kind whose objects are large. */
  pageSize?: number;
  /** Cuts an object down to the fields berth reads, before a cache keeps it. */
  trim?(this: void, object: T): T;
}

export function groupOf(kind: Kind): string {
  return kind.apiVersion.includes("/") ? kind.apiVersion.slice(0, kind.apiVersion.indexOf("/")) : "";
}

/** `namespace/name`, or the bare name of a cluster-scoped object. */
export function keyOf({ namespace, name }: Ref): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function parseKey(key: string): Ref {
  const slash = key.indexOf("/");
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** Reads a bare name as a name in `namespace`. */
export function qualify(name: string, namespace = "default"): string {
  return name.includes("/") ? name : `${namespace}/${name}`;
}

export function ownedBy(kind: Kind, { metadata }: KubeObject): OwnerReference[] {
  return [
    { apiVersion: kind.apiVersion, kind: kind.kind, name: metadata.name, uid: metadata.uid ?? "", controller: true },
  ];
}

export const controllerOf = (object: KubeObject | undefined): OwnerReference | undefined =>
  object?.metadata.ownerReferences?.find(({ controller }) => controller);

/** What a manager has applied, and still owns. */
export const appliedBy = (manager: string, { metadata }: KubeObject): ManagedFields | undefined =>
  metadata.managedFields?.find((entry) => entry.manager === manager && entry.operation === "Apply");

/** Which object this is, at which version, and whether it is going. For a `trim`. */
export function identityOf({
  metadata: { name, namespace, uid, resourceVersion, deletionTimestamp },
}: KubeObject): Metadata {
  return { name, namespace, uid, resourceVersion, deletionTimestamp };
}

/** Some of an object's labels or annotations, for a `trim`. Undefined if none is left. */
export function pickKeys(
  all: Record<string, string> | undefined,
  keep: (key: string) => boolean,
): Record<string, string> | undefined {
  const kept = Object.entries(all ?? {}).filter(([key]) => keep(key));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}
