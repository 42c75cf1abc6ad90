import { GROUP, IPPool } from "#api/kinds";
import { addressDemand, IPAddress, IPAddressClaim, poolKeyOf } from "#capi/ipam";
import { CLUSTER_NAME_LABEL } from "#capi/kinds";
import { formatAddress } from "#ipam/address";
import type { Problem } from "#ipam/pool";
import { parseCIDR } from "#ipam/ranges";
import { condition, findCondition, type Verdict } from "#kube/conditions";
import { hasFinalizer, setFinalizer } from "#kube/finalizer";
import { ownedBy, parseKey } from "#kube/object";
import { containsJson } from "#kube/same";
import type { Ledger } from "#ledger/ledger";
import type { Context } from "#runtime/feature";
import { clusterKeyOf, type View } from "./view.js";

export const CLAIM_FINALIZER = "berth.dev/release-address";
const ADDRESS_FINALIZER = "ipam.cluster.x-k8s.io/protect-address";

export async function reconcile(view: View, ledger: Ledger, context: Context): Promise<void> {
  const { claim, pool, poolKey, address, waiting, missingCluster } = view;
  if (missingCluster && !address) {
    const message = `There is no Cluster ${missingCluster}. Create it, or correct spec.clusterName or the label ${CLUSTER_NAME_LABEL}.`;
    await context.events.warnOnce(context.cache(IPAddressClaim).kind, claim.metadata, "ClusterMissing", message);
  }
  if (waiting) return;
  if (claim.metadata.deletionTimestamp) return release(claim, context);
  if (!pool)
    return show(
      claim,
      {
        reason: "PoolNotReady",
        message: `spec.poolRef: there is no IPPool ${poolKey}. Create it, in the claim's namespace.`,
      },
      context,
    );
  if (address && poolKeyOf(address) !== poolKey) {
    return show(
      claim,
      {
        reason: "AllocationFailed",
        message: `The IPAddress ${claim.metadata.name} is from another pool. Delete it, or name the claim otherwise.`,
      },
      context,
    );
  }
  // The event for this write brings the claim round again.
  if (!hasFinalizer(claim, CLAIM_FINALIZER))
    return setFinalizer(context.client, context.cache(IPAddressClaim).kind, claim, CLAIM_FINALIZER, true);

  const outcome = ledger.outcomeOf(addressDemand(claim, pool, address));
  if (!outcome) return;
  if (outcome.problem || outcome.address === undefined) return show(claim, outcome.problem, context);
  await ensureAddress({ ...view, pool }, formatAddress(outcome.address), context);
  await show(claim, undefined, context);
}

/** No other provider will answer a claim that names berth's group. */
export async function warnOfUnknownKind(key: string, { cache, events }: Context): Promise<void> {
  const claim = cache(IPAddressClaim).get(key);
  if (claim?.spec?.poolRef?.apiGroup !== GROUP || poolKeyOf(claim)) return;
  const message = `spec.poolRef.kind must be ${IPPool.kind}, not ${JSON.stringify(claim.spec.poolRef.kind)}.`;
  await events.warnOnce(cache(IPAddressClaim).kind, claim.metadata, "UnknownPoolKind", message);
}

/** Of two controllers with different answers, the one that creates the IPAddress wins. */
async function ensureAddress(
  { claim, pool, address }: View & { pool: IPPool },
  text: string,
  context: Context,
): Promise<void> {
  const { kind } = context.cache(IPAddress);
  const { name, namespace } = claim.metadata;
  const owners = [
    ...ownedBy(context.cache(IPAddressClaim).kind, claim),
    ...ownedBy(IPPool, pool).map((owner) => ({ ...owner, controller: false })),
  ];
  const ownerReferences = owners.map((owner) => ({ ...owner, blockOwnerDeletion: true }));
  if (!address) {
    const cluster = clusterKeyOf(claim);
    const labels = cluster ? { [CLUSTER_NAME_LABEL]: parseKey(cluster).name } : undefined;
    const { cidr, router } = pool.spec.ipv4Config;
    const spec = {
      address: text,
      prefix: Number(parseCIDR(cidr).cidr.split("/")[1]),
      gateway: router,
      claimRef: { name },
      poolRef: claim.spec.poolRef,
    };
    await context.client.create(kind, {
      metadata: { name, namespace, labels, ownerReferences, finalizers: [ADDRESS_FINALIZER] },
      spec,
    });
    return;
  }
  // A restore or a move gives the owners new UIDs. Nothing can be added to an object that is being deleted.
  const { deletionTimestamp, finalizers: before = [] } = address.metadata;
  const finalizers = deletionTimestamp ? before : [...new Set([...before, ADDRESS_FINALIZER])];
  if (containsJson(address.metadata, { ownerReferences, finalizers })) return;
  await context.client.patch(kind, address.metadata, {
    metadata: { resourceVersion: address.metadata.resourceVersion, ownerReferences, finalizers },
  });
}

/** The IPAddress goes first, so that no two ever show one address. */
async function release(claim: IPAddressClaim, context: Context): Promise<void> {
  // Live, since one that was only just created may not be in the cache.
  const address = await context.client.get(context.cache(IPAddress).kind, claim.metadata);
  if (address && poolKeyOf(address) === poolKeyOf(claim) && !(await removeAddress(address, context))) return;
  await setFinalizer(context.client, context.cache(IPAddressClaim).kind, claim, CLAIM_FINALIZER, false);
}

/**
 * A claim can go despite its finalizer: by force, or when its deletion crosses the write that adds it. An IPAddress that
 * merely lacks its claim stays, since a restore may bring that later.
 */
export async function removeOrphan(key: string, goneUid: string | undefined, context: Context): Promise<void> {
  const { client, cache } = context;
  if (!goneUid && !cache(IPAddress).get(key)?.metadata.deletionTimestamp) return;
  const address = await client.get(cache(IPAddress).kind, parseKey(key));
  if (!address || !poolKeyOf(address)) return;
  const { deletionTimestamp, ownerReferences } = address.metadata;
  const isOrphan =
    ownerReferences?.some(({ uid }) => uid === goneUid) ||
    (deletionTimestamp && !(await client.get(cache(IPAddressClaim).kind, address.metadata)));
  if (isOrphan) await removeAddress(address, context);
}

/** Returns whether it is gone, and not held by another's finalizer. */
async function removeAddress(address: IPAddress, { client, cache }: Context): Promise<boolean> {
  const { kind } = cache(IPAddress);
  const { name, namespace, uid, finalizers = [] } = address.metadata;
  await setFinalizer(client, kind, address, ADDRESS_FINALIZER, false);
  await client.delete(kind, { name, namespace, uid });
  return finalizers.every((finalizer) => finalizer === ADDRESS_FINALIZER);
}

async function show(claim: IPAddressClaim, problem: Problem | undefined, context: Context): Promise<void> {
  const { kind } = context.cache(IPAddressClaim);
  const verdict: Verdict = problem
    ? { ok: false, ...problem }
    : { ok: true, reason: "Ready", message: "The claim has its IPAddress." };
  const before = findCondition(claim, "Ready");
  const addressRef = problem ? claim.status?.addressRef : { name: claim.metadata.name };
  if (
    before?.reason === verdict.reason &&
    before.message === verdict.message &&
    addressRef?.name === claim.status?.addressRef?.name
  )
    return;

  const ready = condition(claim, "Ready", verdict, Date.now());
  const withOthers = (own: object) => [...(claim.status?.conditions ?? []).filter((other) => other !== before), own];
  const status = kind.apiVersion.endsWith("/v1beta1")
    ? {
        addressRef,
        conditions: withOthers({ ...ready, observedGeneration: undefined, severity: problem && "Warning" }),
        v1beta2: { conditions: [ready] },
      }
    : { addressRef, conditions: withOthers(ready) };
  await context.client.patch(
    kind,
    claim.metadata,
    { metadata: { resourceVersion: claim.metadata.resourceVersion }, status },
    { subresource: "status" },
  );
  if (problem && problem.reason !== before?.reason)
    context.events.warn(kind, claim.metadata, problem.reason, problem.message);
}
