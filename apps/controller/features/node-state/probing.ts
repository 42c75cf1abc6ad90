import { type Findings, IPPool, NodeState, type ProbeOrder } from "#api/kinds";
import { formatAddress } from "#ipam/address";
import { Book } from "#ipam/book";
import { supply } from "#ipam/supply";
import { sameJson } from "#kube/same";
import { sameSegment, squattersIn } from "#ledger/findings";
import type { Ledger } from "#ledger/ledger";
import type { Context } from "#runtime/feature";
import { CONFLICT_REASONS, type Conflicts, conflictsOf } from "./conflicts.js";
import { nextDue } from "./due.js";
import type { Liveness } from "#runtime/liveness";
import { poolConflicts, poolIsolatedNodes } from "./metrics.js";
import type { Plan } from "./planner.js";
import { portOn } from "./ports.js";
import { segmentClashes, type Tenant } from "./shared-segment.js";

/** A stopped agent's findings stand this long, so that its restart changes no condition and frees no address. */
const RESTART_MS = 15_000;

export interface Review {
  conflicts?: Conflicts;
  isolated: string[];
  /** The speakers have new orders. */
  reordered?: boolean;
  recheckMs?: number;
}

/** Tells the speakers what to probe, and passes what they find to the ledger and the pools. */
export class Probing {
  private readonly orders = new Map<string, ProbeOrder>();
  private readonly reviews = new Map<string, Review>();
  /** Until when each node's findings count: Infinity while its agent lives. */
  private readonly believedUntil = new Map<string, number>();

  constructor(
    private readonly context: Context,
    private readonly ledger: Ledger,
    private readonly liveness: Liveness,
  ) {
    for (const { spec } of context.cache(NodeState).values()) {
      for (const order of spec.probes ?? []) this.orders.set(order.pool, order);
    }
    context.collect(poolConflicts, (report) => {
      for (const [pool, { conflicts }] of this.reviews) {
        for (const reason of CONFLICT_REASONS) report(conflicts?.[reason].length ?? 0, { pool, reason });
      }
    });
    context.collect(poolIsolatedNodes, (report) => {
      for (const [pool, { isolated }] of this.reviews) report(isolated.length, { pool });
    });
  }

  ordersFor(node: string, plans: Map<string, Plan>): ProbeOrder[] | undefined {
    const orders = [...this.orders.values()].filter(({ pool }) => plans.get(pool)?.speakers.includes(node));
    return orders.length > 0 ? orders.sort((a, b) => (a.pool < b.pool ? -1 : 1)) : undefined;
  }

  review(key: string, object: IPPool | undefined, plans: Map<string, Plan>): Review {
    const plan = plans.get(key);
    const found = object && this.ledger.find(object);
    if (!found || !plan?.settings) {
      if (found) this.ledger.setSquatters(found.pool.network, key, new Map());
      this.orders.delete(key);
      this.reviews.delete(key);
      return { isolated: [] };
    }
    const now = Date.now();
    const { pool } = found;
    const { book } = found.keeper.replica;
    const reports = this.reportsOn(plan, now);
    const squatters = squattersIn(reports.values());
    this.ledger.setSquatters(pool.network, key, squatters);

    const before = this.orders.get(key);
    const partnered = plan.speakers.filter((node) => this.hasPort(node, plan)).length > 1;
    const order = {
      pool: key,
      ranges: pool.dynamic.map(({ first, last }) => ({ start: formatAddress(first), end: formatAddress(last) })),
      next: nextDue(supply(pool, book, new Book(book), now), squatters, before?.next),
      partnered,
    };
    this.orders.set(key, order);

    const isolated = [...reports].filter(([node, { isolated }]) => isolated && partnered && this.hasPort(node, plan));
    const ending = Math.min(...[...reports.keys()].map((node) => this.believedUntil.get(node) ?? Infinity));
    const review = {
      conflicts: {
        ...conflictsOf([...reports.values()], { pool, book, serverIP: plan.settings.serverIP, now }),
        SegmentShared: segmentClashes({ pool, book }, this.neighboursOf(plan, plans)).sort(),
      },
      isolated: isolated.map(([node]) => node),
      reordered: !sameJson(order, before),
      recheckMs: ending === Infinity ? undefined : ending - now,
    };
    this.reviews.set(key, review);
    return review;
  }

  /** The pools of other networks that some node serves on the same segment. */
  private neighboursOf({ settings: own, speakers }: Plan, plans: Map<string, Plan>): Tenant[] {
    return [...plans].flatMap(([key, { settings, nodes }]) => {
      const isNear =
        settings &&
        settings.network !== own?.network &&
        sameSegment(settings, own) &&
        speakers.some((node) => nodes.has(node));
      const object = isNear && this.context.cache(IPPool).get(key);
      const found = object && this.ledger.find(object);
      return found ? [{ pool: found.pool, book: found.keeper.replica.book }] : [];
    });
  }

  private reportsOn(plan: Plan, now: number): Map<string, Findings> {
    const reports = new Map<string, Findings>();
    for (const node of plan.nodes) {
      const findings = this.context.cache(NodeState).get(node)?.status?.findings;
      if (!findings) this.believedUntil.delete(node);
      const report = findings?.find((found) => sameSegment(found, plan.settings));
      if (report && this.isBelieved(node, now)) reports.set(node, report);
    }
    return new Map([...reports].sort(([a], [b]) => (a < b ? -1 : 1)));
  }

  private isBelieved(node: string, now: number): boolean {
    const before = this.believedUntil.get(node) ?? 0;
    const until = this.liveness.isAlive(node) ? Infinity : Math.min(before, now + RESTART_MS);
    this.believedUntil.set(node, until);
    return until > now;
  }

  private hasPort(node: string, plan: Plan): boolean {
    const segments = this.context.cache(NodeState).get(node)?.status?.segments;
    return (
      this.liveness.isAlive(node) && plan.settings !== undefined && portOn(plan.settings, segments)?.ready === true
    );
  }
}
