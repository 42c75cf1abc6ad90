import type { Client } from "#kube/client";
import { ApiError, hasCode, isNotFound, messageOf } from "#kube/errors";
import { Namespace, Secret } from "#kube/kinds";
import type { Kind, KubeObject } from "#kube/object";
import { MANAGER } from "./ownership.js";

const SECRET_CAUSES: Record<number, string> = {
  400: "a webhook denies it, or it is malformed",
  403: "it is forbidden, or its namespace is being deleted",
  422: "it is invalid for its type, immutable, or denied by a policy",
};

/** The guest's answer about a Secret may quote it. */
export function causeOf(error: unknown, kind: string): string {
  if (kind !== Secret.kind || !(error instanceof ApiError)) return messageOf(error);
  return `the guest answers ${error.code}: ${SECRET_CAUSES[error.code] ?? "see its API server's log"}`;
}

/** Applies an object, making its namespace if that is missing. With `replace`, it deletes what cannot be changed. */
export async function write(client: Client, kind: Kind, object: KubeObject, replace?: KubeObject): Promise<KubeObject> {
  const apply = () => client.apply(kind, object, { manager: MANAGER });
  try {
    return await apply();
  } catch (error) {
    const { namespace } = object.metadata;
    if (namespace && isNotFound(error) && messageOf(error).startsWith("namespaces "))
      await client.apply(Namespace, { metadata: { name: namespace } });
    else if (replace && hasCode(error, 422) && /field is immutable|cannot change roleRef/.test(messageOf(error)))
      await client.delete(kind, replace.metadata);
    else throw error;
    return apply();
  }
}
