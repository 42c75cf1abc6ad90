import type { Findings, ProbeOrder } from "#api/kinds";
import { sameJson } from "#kube/same";
import type { OwnState } from "../own-state.js";
import type { SegmentPort } from "../serve/segment-port.js";
import { type Lookout, SWEEP_MS } from "./lookout.js";
import { WriteLimit } from "./write-limit.js";

const TICK_MS = 1000;
/** Keeps the NodeState far below the size that the API server takes. */
const MAX_LISTED = 4096;

/** The duty of probing: one timer for all segments, and the findings in the NodeState's status. */
export class Prober {
  private readonly timer = setInterval(() => this.tick(), TICK_MS).unref();
  private readonly limit = new WriteLimit();
  private readonly restored = new WeakSet<Lookout>();
  private reported: Findings[] | undefined;
  private hasReported = false;
  private pace = 1;

  constructor(
    private readonly own: OwnState,
    private readonly segments: () => SegmentPort[],
    private readonly onError: (error: unknown) => void,
  ) {}

  /** To be called when the orders or the ports may have changed. */
  refresh(): void {
    const { spec, written } = this.own;
    if (!spec) return;
    const orders = new Map<string, ProbeOrder>(spec.probes?.map((order) => [order.pool, order]));
    // At most about one pool is swept each second.
    this.pace = Math.max(1, ((spec.pools?.length ?? 0) * TICK_MS) / SWEEP_MS);
    if (!this.hasReported) this.reported = written?.findings;
    for (const { lookout, status } of this.segments()) {
      if (!lookout) continue;
      lookout.follow(orders);
      if (this.restored.has(lookout)) continue;
      this.restored.add(lookout);
      const before = this.reported?.find((found) => found.interface === status.interface && found.vlan === status.vlan);
      if (before) lookout.restore(before, performance.now());
    }
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private tick(): void {
    try {
      const now = performance.now();
      const found: Findings[] = [];
      for (const { lookout } of this.segments()) {
        lookout?.tick(now, this.pace);
        const findings = lookout?.findings();
        if (findings) found.push(findings);
      }
      this.report(found.length > 0 ? bounded(found) : undefined, now);
    } catch (error) {
      this.onError(error);
    }
  }

  private report(findings: Findings[] | undefined, now: number): void {
    if (!this.own.spec || sameJson(findings, this.reported) || !this.limit.take(now)) return;
    this.reported = findings;
    this.hasReported = true;
    this.own.report({ findings });
  }
}

/** Past the limit, a segment tells only whether it is isolated. */
export function bounded(all: Findings[]): Findings[] {
  let room = MAX_LISTED;
  return all.flatMap((findings) => {
    const { servers = [], machines = [], proxies = [], declines = [], ...rest } = findings;
    room -= servers.length + machines.length + proxies.length + declines.length;
    return room >= 0 ? findings : rest.isolated ? rest : [];
  });
}
