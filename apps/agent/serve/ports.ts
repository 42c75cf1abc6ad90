import type { Logger } from "pino";
import { type Link, listLinks, watchLinks } from "#link/links";
import { isTemporaryPort } from "#link/names";
import { listLeftovers, removePort } from "#link/port";
import type { SegmentPools } from "./pools.js";
import { SegmentPort } from "./segment-port.js";
import type { Shared } from "./station.js";

/** Links change in bursts. */
const SETTLE_MS = 20;
const RETRY_MS = 5000;

/** One port for each segment that this node serves, and none besides. */
export class Ports {
  private segments = new Map<string, SegmentPort>();
  private stopWatching: (() => void) | undefined;
  private settling: NodeJS.Timeout | undefined;
  private retry: NodeJS.Timeout | undefined;

  constructor(
    private readonly shared: Shared,
    private readonly node: string,
    private readonly log: Logger,
    private readonly onSync: () => void,
  ) {}

  get all(): SegmentPort[] {
    return [...this.segments.values()];
  }

  /** Until the first call nothing on the host is touched, so that what a crash left can still be adopted. */
  assign(wanted: Map<string, SegmentPools>): void {
    this.stopWatching ??= watchLinks(
      () => (this.settling ??= setTimeout(() => this.sync(false), SETTLE_MS)),
      (error) => this.shared.onError(error),
    );
    const before = this.segments;
    this.segments = new Map();
    for (const [key, pools] of wanted) {
      const segment = before.get(key) ?? new SegmentPort(pools, this.shared, this.node, this.log);
      segment.assign(pools);
      this.segments.set(key, segment);
    }
    for (const [key, segment] of before) if (!wanted.has(key)) segment.close();
    this.sync(false);
  }

  /** Removes every port of this node. */
  stop(): void {
    this.stopWatching?.();
    clearTimeout(this.settling);
    clearTimeout(this.retry);
    for (const segment of this.all) segment.close();
    this.segments.clear();
    this.removeLeftovers(listLinks());
  }

  private sync(retryRefused: boolean): void {
    clearTimeout(this.settling);
    this.settling = undefined;
    try {
      const links = listLinks();
      for (const segment of this.all) segment.sync(links, retryRefused);
      this.removeLeftovers(links);
      // A dry run that is killed leaves its port, and no link changes to tell of it.
      const visited = links.some(({ name }) => isTemporaryPort(name));
      if (visited || this.all.some(({ refusal }) => refusal)) this.retryLater();
    } catch (error) {
      this.shared.onError(error);
      this.retryLater();
    }
    this.onSync();
  }

  private retryLater(): void {
    this.retry ??= setTimeout(() => {
      this.retry = undefined;
      this.sync(true);
    }, RETRY_MS);
  }

  private removeLeftovers(links: Link[]): void {
    const wanted = this.all.flatMap(({ portName }) => portName ?? []);
    for (const port of listLeftovers(links, this.node, wanted)) {
      removePort(port);
      this.log.info({ port }, "removed a port");
    }
  }
}
