import type { Hold, NeighbourOrder, NeighbourReport } from "#api/kinds";
import { MAX_NEIGHBOURS } from "#api/names";
import { type Address, formatAddress } from "#ipam/address";
import { decide, type Witness } from "./decide.js";

const WITNESSES = 3;
/** Those that turn out not to be on the node's network are replaced, up to this many in all. */
const MOST_ASKED = 12;

/** This feature's share of a NodeState's spec. */
export interface Plan {
  hold?: Hold;
  neighbours?: NeighbourOrder[];
}

export interface Member {
  name: string;
  address?: Address;
  /** Its Ready condition is Unknown. */
  silent: boolean;
  /** When that condition last changed. */
  since: number;
  agentAlive: boolean;
  before: Plan;
  reports: NeighbourReport[];
}

interface Asking {
  witness: Member;
  order: NeighbourOrder;
  result?: NeighbourReport["result"];
}

const iso = (ms: number) => new Date(ms).toISOString();

/** For each member of a site: whether its pods are held, and whom its agent listens for. */
export function planSite(members: Member[], holdMs: number, now: number) {
  const live = members.filter(({ agentAlive }) => agentAlive).sort((a, b) => (a.address ?? 0) - (b.address ?? 0));
  const standing = ordersInForce(live);
  const orders = new Map(members.map(({ name }): [string, NeighbourOrder[]] => [name, []]));
  const holds = new Map<string, Hold>();
  let recheckAt = Infinity;

  for (const node of members.filter(({ silent }) => silent)) {
    const silentSince = iso(node.since);
    const askings: Asking[] = [];
    if (node.address !== undefined && now < node.since + holdMs) {
      const wanted = { node: node.name, address: formatAddress(node.address), silentSince };
      const ask = (asking: Asking) => {
        const list = orders.get(asking.witness.name)!;
        if (list.length >= MAX_NEIGHBOURS) return;
        list.push(asking.order);
        askings.push(asking);
      };
      for (const asking of standing.get(node.name) ?? [])
        if (asking.order.silentSince === silentSince && asking.order.address === wanted.address) ask(asking);
      for (const witness of nearest(live, node.address)) {
        const useful = askings.filter(({ result }) => result !== "NoInterface");
        if (useful.length >= WITNESSES || askings.length >= MOST_ASKED) break;
        if (witness !== node && !askings.some((asking) => asking.witness === witness))
          ask({ witness, order: { ...wanted, askedAt: iso(now) } });
      }
    }
    const witnesses = askings.map(
      ({ witness, order, result }): Witness => ({
        result,
        askedAt: Date.parse(order.askedAt),
        steady: !witness.silent && witness.since <= node.since,
      }),
    );
    const before = node.before.hold?.silentSince === silentSince ? node.before.hold.state : undefined;
    const verdict = decide({ since: node.since, holdMs, witnesses, before }, now);
    holds.set(node.name, { state: verdict.state, silentSince });
    recheckAt = Math.min(recheckAt, verdict.recheckAt ?? Infinity);
  }

  const plans = new Map<string, Plan>();
  for (const [name, list] of orders)
    plans.set(name, {
      hold: holds.get(name) ?? { state: "Connected" },
      neighbours: list.length > 0 ? list : undefined,
    });
  return { plans, recheckAt };
}

/** By the node asked about. A report counts only if it echoes the order, which ends when its agent is lost. */
function ordersInForce(live: Member[]): Map<string, Asking[]> {
  const byNode = new Map<string, Asking[]>();
  for (const witness of live) {
    const results = new Map(witness.reports.map(({ node, askedAt, result }) => [`${node} ${askedAt}`, result]));
    for (const order of witness.before.neighbours ?? []) {
      const asking = { witness, order, result: results.get(`${order.node} ${order.askedAt}`) };
      byNode.set(order.node, [...(byNode.get(order.node) ?? []), asking]);
    }
  }
  return byNode;
}

/** Members outwards from an address, since the nearest are the likeliest to share its network. */
function* nearest(sorted: Member[], address: Address): Generator<Member> {
  let above = 0;
  for (let end = sorted.length; above < end; ) {
    const middle = (above + end) >> 1;
    if ((sorted[middle]!.address ?? 0) < address) above = middle + 1;
    else end = middle;
  }
  const distance = (i: number) => (sorted[i] ? Math.abs((sorted[i].address ?? 0) - address) : Infinity);
  for (let below = above - 1; below >= 0 || above < sorted.length; )
    yield sorted[distance(below) <= distance(above) ? below-- : above++]!;
}
