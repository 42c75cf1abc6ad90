import { HostedCluster } from "#api/hosted-kinds";
import { messageOf } from "#kube/errors";
import { ConfigMap } from "#kube/kinds";
import { keyOf, ownedBy } from "#kube/object";
import { certificatesIn } from "../certificates.js";
import { OwnConfigMap } from "../kinds.js";
import type { Hosting, Part } from "../part.js";
import { gated } from "../work.js";

const SOURCE_KEY = "ca-bundle.crt";
/** Bounds how often the guest's users can make berth write at home. */
const PACE_MS = 500;

const COPIES = [
  { source: { ...ConfigMap, name: "service-ca" }, name: "service-serving-ca", key: "service-ca.crt" },
  { source: { ...ConfigMap, name: "default-ingress-cert" }, name: "observed-default-ingress-cert", key: "ca.crt" },
];

function copyHome(hosting: Hosting, { source, name, key }: (typeof COPIES)[number]) {
  const { context, guest, onChange } = hosting;
  const ref = { namespace: context.namespace, name };
  const followed = new Set<string>();

  /** Gives the problem, if there is one that a retry would not end. */
  async function copy(cluster: HostedCluster): Promise<string | undefined> {
    const namespace = cluster.spec.guestNamespace;
    const sources = guest.cache(source, namespace);
    if (!followed.has(namespace)) {
      followed.add(namespace);
      sources.onChange(soon);
      void sources.synced.then(soon);
    }
    if (!sources.hasSynced) return undefined;
    const from = keyOf({ namespace, name: source.name });
    const original = sources.get(from);
    // One that the cache has not heard of yet may be someone else's.
    const stored =
      context.cache(OwnConfigMap).get(keyOf(ref)) ?? (original && (await context.client.get(ConfigMap, ref)));
    // Not by UID, which a restore from backup changes.
    const isOwn = stored?.metadata.ownerReferences?.some(({ kind }) => kind === HostedCluster.kind);
    if (!original) {
      if (stored && isOwn) await context.client.delete(ConfigMap, stored.metadata);
      return undefined;
    }
    if (stored && !isOwn) return "it is not this HostedCluster's; delete it to get the guest's";

    let pem: string;
    try {
      pem = certificatesIn(original.data?.[SOURCE_KEY] ?? "");
    } catch (error) {
      return `the key ${SOURCE_KEY} of the guest's ${from} is not copied: ${messageOf(error)}`;
    }
    if (stored?.data?.[key] === pem) return undefined;
    const data = { [key]: pem };
    const metadata = { ...ref, ownerReferences: ownedBy(HostedCluster, cluster) };
    if (stored)
      await context.client.patch(ConfigMap, ref, { metadata: { ...metadata, uid: stored.metadata.uid }, data });
    else await context.client.apply(ConfigMap, { metadata, data });
    return undefined;
  }

  const sync = gated(
    hosting,
    () => `ConfigMap ${name}`,
    async (_key, cluster) => ({ problem: await copy(cluster) }),
  );
  const queue = context.queue(sync, `hosted-${name}`);
  const soon = () => queue.addAfter("", PACE_MS);
  onChange(() => queue.add(""));
  context.on(OwnConfigMap, (changed) => changed === keyOf(ref) && soon());
}

/** Copies the guest's CA bundles to the control plane's namespace. */
export const authorities: Part = {
  name: "controller-manager-ca",
  home: {
    watches: [],
    permissions: COPIES.map(({ name }) => ({
      kind: ConfigMap,
      name,
      local: true,
      verbs: ["create", "patch", "delete"],
    })),
  },
  guest: { watches: COPIES.map(({ source }) => source), permissions: [] },
  start(hosting) {
    for (const copy of COPIES) copyHome(hosting, copy);
  },
};
