import type { Client } from "#kube/client";
import { groupOf } from "#kube/object";
import type { Needs, Permission } from "#runtime/feature";

const ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
const SELF_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

/** Who the API server takes the caller for. Reviews are answered, and not stored. */
export async function whoAmI(client: Client): Promise<string | undefined> {
  type Review = { status?: { userInfo?: { username?: string } } };
  return (await client.request<Review>("POST", SELF_REVIEWS, { body: {} })).status?.userInfo?.username;
}

/** What the caller may not do, as in "patch nodestates.berth.dev/status". */
export async function missingPermissions(client: Client, needs: Needs, ownNamespace: string): Promise<string[]> {
  const reads = needs.watches.map((kind): Permission => ({ kind, local: kind.local, verbs: ["get", "list", "watch"] }));
  const checks = [...reads, ...needs.permissions].flatMap(({ kind, verbs, subresource, local }) =>
    verbs.map(async (verb) => {
      const namespace = local ? ownNamespace : undefined;
      const resourceAttributes = { verb, group: groupOf(kind), resource: kind.plural, subresource, namespace };
      const body = { spec: { resourceAttributes } };
      const { status } = await client.request<{ status: { allowed: boolean } }>("POST", ACCESS_REVIEWS, { body });
      if (status.allowed) return [];
      const resource = [kind.plural, groupOf(kind)].filter(Boolean).join(".");
      return [`${verb} ${resource}${subresource ? `/${subresource}` : ""}${namespace ? ` in ${namespace}` : ""}`];
    }),
  );
  return (await Promise.all(checks)).flat();
}
