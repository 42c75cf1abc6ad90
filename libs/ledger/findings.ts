import type { Findings, NodeState } from "#api/kinds";
import { toAddress } from "#ipam/address";
import type { Squatters } from "#ipam/squatters";
import type { Ledger } from "./ledger.js";

type Segment = Pick<Findings, "interface" | "vlan">;

export const sameSegment = (a: Segment, b: Segment | undefined): boolean =>
  a.interface === b?.interface && (a.vlan ?? 0) === (b.vlan ?? 0);

export function squattersIn(reports: Iterable<Findings>): Squatters {
  const machines = [...reports].flatMap(({ machines = [] }) => machines);
  return new Map(machines.map(({ address, mac }) => [toAddress(address), mac]));
}

/** For a new leader, ahead of its first pass: the claims that waited must not get squatters' addresses. */
export function recallSquatters(ledger: Ledger, states: Iterable<NodeState>): void {
  for (const { spec, status } of states) {
    for (const pool of spec.pools ?? []) {
      const found = squattersIn(status?.findings?.filter((findings) => sameSegment(findings, pool)) ?? []);
      const known = ledger.keepers.get(pool.network)?.squatters.get(pool.name) ?? [];
      if (found.size > 0) ledger.setSquatters(pool.network, pool.name, new Map([...known, ...found]));
    }
  }
}
