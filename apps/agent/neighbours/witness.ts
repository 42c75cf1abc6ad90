import type { Lan } from "../lan/lan.js";
import type { OwnState } from "../own-state.js";
import { Neighbour } from "./neighbour.js";

const PROBE_MS = 1000;

/** Listens for the silent nodes that the controller asks about, and reports whether they answer ARP. */
export function witnessNeighbours(own: OwnState, lan: Lan, signal: AbortSignal): void {
  let neighbours = new Map<string, Neighbour>();
  let timer: NodeJS.Timeout | undefined;

  const report = () => {
    const reports = [...neighbours.values()].flatMap(({ order: { node, askedAt }, result }) =>
      result ? { node, askedAt, result } : [],
    );
    own.report({ neighbours: reports.length > 0 ? reports : undefined });
  };

  const follow = () => {
    const orders = (!signal.aborted && own.spec?.neighbours) || [];
    const before = neighbours;
    neighbours = new Map();
    for (const order of orders) {
      const key = `${order.node} ${order.address} ${order.askedAt}`;
      neighbours.set(key, before.get(key) ?? new Neighbour(order, lan, report));
    }
    for (const [key, neighbour] of before) if (!neighbours.has(key)) neighbour.stop();
    if (neighbours.size === 0) {
      clearInterval(timer);
      timer = undefined;
    } else timer ??= setInterval(() => neighbours.forEach((neighbour) => neighbour.probe(own.isWatched)), PROBE_MS);
    if (!signal.aborted) report();
  };

  own.onChange(follow);
  signal.addEventListener("abort", follow);
}
