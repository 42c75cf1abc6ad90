import { IPPool } from "#api/kinds";
import { formatAddress } from "#ipam/address";
import { haltOf } from "#ipam/network";
import { nextReuse } from "#ipam/supply";
import { usageOf } from "#ipam/usage";
import { Namespace } from "#kube/kinds";
import { keyOf, parseKey } from "#kube/object";
import type { Ledger } from "#ledger/ledger";
import { reservationOwner, serverAddress, serverOwner } from "#ledger/pool-demands";
import { POOL_STATUS, writePoolStatus } from "#ledger/pool-status";
import { ledgerService } from "#ledger/service";
import { type Context, defineFeature } from "#runtime/feature";
import { noNamespace, readiness } from "./health.js";
import { poolAddresses, poolCondition } from "./metrics.js";

/** The counts move with every claim, so they are written a few times a second at most. */
const SETTLE_MS = 200;

export const ippool = defineFeature({
  name: "ippool",
  aliases: ["pools"],
  description: "Reports each IPPool's usage and its Ready condition",
  workers: 4,
  services: [ledgerService],
  watches: [IPPool, Namespace],
  permissions: [POOL_STATUS],
  start(context) {
    const ledger = context.use(ledgerService);
    const queue = context.queue((key) => reconcile(key, ledger, context));
    ledger.onPoolReviewed((key) => queue.addAfter(key, SETTLE_MS));
    context.on(Namespace, (name, now, before) => {
      if (now && before) return;
      for (const network of ledger.keepers.keys()) if (parseKey(network).namespace === name) ledger.touch(network);
    });

    const pools = () =>
      [...context.cache(IPPool).values()].map(({ metadata, status }) => ({ pool: keyOf(metadata), ...status }));
    context.collect(poolAddresses, (report) => {
      for (const { pool, ipv4 } of pools())
        for (const [state, count] of Object.entries(ipv4 ?? {})) report(count, { pool, state });
    });
    context.collect(poolCondition, (report) => {
      for (const { pool, conditions = [] } of pools()) {
        for (const { type, status, reason } of conditions)
          report(Number(status === "True"), { pool, condition: type, reason });
      }
    });
    context.dump(() => [...context.cache(IPPool).values()]);
  },
});

async function reconcile(key: string, ledger: Ledger, context: Context) {
  const object = context.cache(IPPool).get(key);
  const found = object && ledger.find(object);
  if (!object || !found?.keeper.isCaughtUp) return;
  const { pool, keeper } = found;
  const { book } = keeper.replica;
  const now = Date.now();

  const usage = usageOf(pool, book, (owner) => keeper.demandOf(owner), now, keeper.squatters.get(key));
  const own = [
    { field: "The default serverIP", owner: serverOwner(pool) },
    ...[...pool.reservations.values()].map((reservation) => ({
      field: `The reservation of ${formatAddress(reservation.address)}`,
      owner: reservationOwner(pool, reservation),
    })),
  ];
  const unmet = own.flatMap(({ field, owner }) => {
    const problem = keeper.outcomeOf(owner)?.problem;
    return problem ? [{ field, problem }] : [];
  });
  const { namespace = "" } = parseKey(pool.network);
  const halt = context.cache(Namespace).get(namespace) ? haltOf(pool, book) : noNamespace(namespace);
  const { used, available, released } = usage;
  const server = serverAddress(pool, keeper);
  await writePoolStatus(context, object, {
    manager: "berth-ippool",
    fields: { ipv4: { used, available, released }, serverIP: server === undefined ? undefined : formatAddress(server) },
    verdicts: { Ready: readiness({ pool, halt, usage, unmet }) },
  });
  // Released addresses become available with nothing but time.
  return released > 0 ? { requeueAfterMs: Math.max(nextReuse(book, pool, now) - now, SETTLE_MS) } : undefined;
}
