import { IPPool } from "#api/kinds";
import { addressDemand, addressOwner, IPAddress, IPAddressClaim, poolKeyOf } from "#capi/ipam";
import { networkOf } from "#ipam/pool";
import { hasFinalizer } from "#kube/finalizer";
import { keyOf, parseKey } from "#kube/object";
import { ledgerService } from "#ledger/service";
import { defineFeature } from "#runtime/feature";
import { isPaused } from "#capi/kinds";
import { lacksBlocks, rebuildAfterMove } from "./moved.js";
import { CLAIM_FINALIZER, reconcile, removeOrphan, warnOfUnknownKind } from "./reconcile.js";
import { clusterKeyOf, OptionalCluster, viewOf } from "./view.js";

/** Objects arrive one by one, so blocks are rebuilt only once none has come for this long. */
const QUIET_MS = 3000;

export const ipaddressclaim = defineFeature({
  name: "ipaddressclaim",
  aliases: ["ipam"],
  description: "Gives Cluster API's IPAddressClaims their IPAddresses",
  privileged: true,
  workers: 16,
  services: [ledgerService],
  watches: [IPAddressClaim, IPAddress, OptionalCluster, IPPool],
  permissions: [
    { kind: IPAddressClaim, verbs: ["patch"] },
    { kind: IPAddressClaim, subresource: "status", verbs: ["patch"] },
    { kind: IPAddress, verbs: ["create", "patch", "delete"] },
    // Some clusters ask for these before an owner reference may block deletion.
    { kind: IPAddressClaim, subresource: "finalizers", verbs: ["update"] },
    { kind: IPPool, subresource: "finalizers", verbs: ["update"] },
  ],
  start(context) {
    const ledger = context.use(ledgerService);
    const goneUids = new Map<string, string | undefined>();
    const queue = context.queue(async (key) => {
      const goneUid = goneUids.get(key);
      if (goneUid || !viewOf(key, context)) await removeOrphan(key, goneUid, context);
      if (goneUids.get(key) === goneUid) goneUids.delete(key);
      const view = viewOf(key, context);
      if (view) await reconcile(view, ledger, context);
      else await warnOfUnknownKind(key, context);
    });
    context.on(IPAddressClaim, (key, now, before) => {
      if (!now && before && poolKeyOf(before)) goneUids.set(key, before.metadata.uid);
    });

    const changedAt = new Map<string, number>();
    const rebuilds = context.queue(async (network) => {
      const requeueAfterMs = (changedAt.get(network) ?? 0) + QUIET_MS - Date.now();
      if (requeueAfterMs > 0) return { requeueAfterMs };
      changedAt.delete(network);
      return rebuildAfterMove(ledger.keepers.get(network), context);
    }, "ipaddressclaim-rebuild");
    const stirred = (poolKey: string | undefined) => {
      const pool = context.cache(IPPool).get(poolKey ?? "");
      if (!pool) return;
      changedAt.set(networkOf(pool), Date.now());
      rebuilds.addAfter(networkOf(pool), QUIET_MS);
    };
    ledger.onPoolReviewed((_key, keeper) => lacksBlocks(keeper) && rebuilds.addAfter(keeper.network, QUIET_MS));

    const declare = (key: string) => {
      queue.add(key);
      const view = viewOf(key, context);
      if (!view) return ledger.retract(IPAddressClaim, parseKey(key), "machineGone");
      const { claim, pool, address, waiting } = view;
      const { deletionTimestamp } = claim.metadata;
      if (deletionTimestamp && !address && !hasFinalizer(claim, CLAIM_FINALIZER))
        ledger.declare(IPAddressClaim, claim.metadata, []);
      else if (!pool) ledger.shelve(IPAddressClaim, claim.metadata, addressOwner(claim));
      else
        ledger.declare(IPAddressClaim, claim.metadata, [
          { ...addressDemand(claim, pool, address), paused: waiting || Boolean(deletionTimestamp) },
        ]);
    };
    const declareWhere = (concerns: (claim: IPAddressClaim) => boolean) => {
      for (const claim of context.cache(IPAddressClaim).values()) {
        if (!concerns(claim)) continue;
        declare(keyOf(claim.metadata));
        stirred(poolKeyOf(claim));
      }
    };

    let started = false;
    ledger.track(context.cache(IPAddressClaim).kind, (key) => queue.add(key));
    for (const kind of [IPAddressClaim, IPAddress]) {
      context.on<IPAddressClaim | IPAddress>(kind, (key, now, before) => {
        declare(key);
        if (now && !before) stirred(poolKeyOf(now));
      });
    }
    context.on(IPPool, (key, now, before) => {
      if (started && !(now && before)) declareWhere((claim) => poolKeyOf(claim) === key);
    });
    context.on(OptionalCluster, (key, now, before) => {
      if (started && (now && isPaused(now, now)) !== (before && isPaused(before, before)))
        declareWhere((claim) => clusterKeyOf(claim) === key);
    });
    started = true;
  },
});
