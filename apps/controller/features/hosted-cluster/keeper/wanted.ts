import type { Kind, KubeObject } from "#kube/object";

/** An object that names its own kind. */
export type Manifest = KubeObject & { apiVersion: string; kind: string; [field: string]: unknown };

/** One reason for objects to be in the guest. */
export interface Source {
  /** As the status calls it. */
  name: string;
  /** Sources between which objects may move. While one fails, nothing of the family is pruned. Default: the name. */
  family?: string;
  /** Its objects hold nothing of their own, so one whose immutable field must change is made again. */
  replaceable?: boolean;
  /** Throws if what it needs is missing or bad. */
  read(): Manifest[];
}

export const familyOf = ({ name, family = name }: Source): string => family;

export const manifest = (
  { apiVersion, kind }: Pick<Kind, "apiVersion" | "kind">,
  metadata: KubeObject["metadata"],
  fields: object = {},
): Manifest => ({ apiVersion, kind, metadata, ...fields });
