// What --ippool-ref and --nic make of the controller's orders.
import type { ServedPool } from "#api/kinds";
import { AGENT_NIC } from "#api/names";
import type { Link } from "#link/links";
import { type Planned, planPort, type Segment } from "#link/plan";

export interface Scope {
  ippoolRef?: string[];
  nic?: string;
}

/** Orders and saved state may date from a run with other flags. */
export function inScope(pools: ServedPool[], { ippoolRef, nic }: Scope): ServedPool[] {
  return pools.filter((pool) => (ippoolRef?.includes(pool.name) ?? true) && (nic || pool.interface !== AGENT_NIC));
}

/** `nic` stands in for the segment's interface. One that is in no bridge, as a pod's is, is in the VLAN already. */
export function planOn(links: readonly Link[], node: string, segment: Segment, nic: string | undefined): Planned {
  if (!nic) return planPort(links, node, segment);
  const planned = planPort(links, node, { interface: nic, vlan: segment.vlan });
  return planned.problem?.reason === "VlanNeedsBridge" ? planPort(links, node, { interface: nic }) : planned;
}
