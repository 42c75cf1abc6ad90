// The verdict on each link between a machine and its lease. Nothing here reads the cluster.
import type { VirtualMachineNetworkConfig as Claim, IPPool, NicStatus } from "#api/kinds";
import { type Address, blockOf, formatAddress } from "#ipam/address";
import type { Book } from "#ipam/book";
import { type Demand, describeOwner } from "#ipam/demand";
import { isHeld, isReusable } from "#ipam/entry";
import { missingBlocks } from "#ipam/network";
import type { Pool } from "#ipam/pool";
import { contains } from "#ipam/ranges";
import { findCondition, isStale } from "#kube/conditions";
import type { Lease } from "#kube/kinds";
import { seemsHeld } from "#kube/lease";
import { keyOf } from "#kube/object";
import { IGNORE } from "#kubevirt/annotations";
import type { MachineNic } from "#kubevirt/machine";
import { type LoadBalancer, READY_CONDITION } from "#sites/load-balancer";
import { PROGRAM } from "../program.js";
import { FORBIDDEN, type Guarded, type readNode } from "../read.js";
import { CHECK_CONTROLLER, duration } from "../words.js";

export interface Link {
  link: "vm" | "service" | "claim" | "pool" | "ledger" | "speakers" | "node" | "wire" | "controller";
  state: "ok" | "warning" | "broken" | "unknown";
  finding: string;
  remedy?: string;
}

const verdict =
  (state: Link["state"]) =>
  (link: Link["link"], finding: string, remedy?: string): Link => ({ link, state, finding, remedy });
export const ok = verdict("ok");
export const warning = verdict("warning");
export const broken = verdict("broken");
const unknown = verdict("unknown");
export const hidden = (link: Link["link"], what: string): Link => unknown(link, `you may not read ${what}`);

export function vmLink(key: string, nic: MachineNic, running: boolean, claimed: boolean): Link {
  const name = `${key}, NIC ${nic.name}`;
  if (nic.optedOut) return broken("vm", `${name} opts out`, `Take the NIC out of the VM's ${IGNORE} annotation.`);
  if (nic.fault) return broken("vm", `${name} has a setting that cannot be read`, nic.fault);
  if (!nic.mac && !claimed) return broken("vm", `${name} has no MAC yet`, "Start the VM, or set the NIC's macAddress.");
  return running ? ok("vm", name) : warning("vm", `${name}: the VM is not running`);
}

/** `poolExplains` if the pool's link is broken, and so says better why a claim waits for it. */
export function claimLink(claim: Claim, status: NicStatus | undefined, poolExplains: boolean): Link {
  const key = keyOf(claim.metadata);
  if (!status || isStale(claim, "Allocated"))
    return broken("claim", `${key}: the controller has not answered its present spec`, CHECK_CONTROLLER);
  if (status.state === "Allocated") return ok("claim", `${key} has ${status.allocatedIPAddress}`);
  const finding = `${key} is pending: ${status.reason}`;
  const waitsForPool = poolExplains && ["PoolNotReady", "PoolPaused"].includes(status.reason ?? "");
  return waitsForPool ? warning("claim", finding) : broken("claim", finding, status.message);
}

export function serviceLink(key: string, service: Guarded<LoadBalancer | undefined>): Link {
  if (service === FORBIDDEN) return hidden("service", `Service ${key}`);
  const ready = service && findCondition(service, READY_CONDITION);
  if (!ready) return broken("service", `${key} is gone, or the controller has not reported on it`, CHECK_CONTROLLER);
  return ready.status === "True"
    ? ok("service", `${key} has nodes to answer for it`)
    : broken("service", `${key} is not ready: ${ready.reason}`, ready.message);
}

/** A pool that cannot allocate still serves those who `hold` an address, unless it is paused. */
export function poolLink(object: IPPool, holds: boolean): Link {
  const name = `${keyOf(object.metadata)}, ${object.spec.ipv4Config.cidr}`;
  const ready = findCondition(object, "Ready");
  const fault = holds && !object.spec.paused ? warning : broken;
  if (!ready || isStale(object, "Ready"))
    return fault("pool", `${name}: the controller has not reported on its present spec`, CHECK_CONTROLLER);
  if (ready.status !== "True") return fault("pool", `${name} is not ready: ${ready.reason}`, ready.message);
  return ready.reason === "Ready" ? ok("pool", name) : warning("pool", `${name}: ${ready.reason}`, ready.message);
}

function missingBlock(address: Address, pool: Pool | undefined, book: Book): Link | undefined {
  if (!pool || !missingBlocks(pool, book).includes(blockOf(address))) return undefined;
  const finding = `the IPBlock for ${formatAddress(blockOf(address))}/24 is missing`;
  return broken("ledger", finding, `Finish the restore, or run \`${PROGRAM} repair ${pool.key}\`.`);
}

/** Whether the ledger gives the address to this demand, as the agents read it. */
export function ledgerLink(demand: Demand, address: Address, pool: Pool | undefined, book: Book): Link {
  const text = formatAddress(address);
  const entry = book.at(address);
  if (!entry || !isHeld(entry))
    return missingBlock(address, pool, book) ?? broken("ledger", `nobody holds ${text}`, CHECK_CONTROLLER);
  if (entry.owner !== demand.owner) {
    const remedy = demand.role === "claim" ? CHECK_CONTROLLER : "Give that holder another address, or reserve another.";
    return broken("ledger", `${text} is held by ${describeOwner(entry.owner)}`, remedy);
  }
  if (entry.paused) return broken("ledger", `${text} is paused`, "Remove spec.paused from the claim.");
  if (entry.mac !== demand.mac) {
    const remedy = `If the claim names no cause, the ledger is behind. ${CHECK_CONTROLLER}`;
    return broken("ledger", `${text} goes to ${entry.mac ?? "no MAC"}, not to ${demand.mac}`, remedy);
  }
  return ok("ledger", demand.mac ? `${text} goes to ${demand.mac}` : `${text} is held`);
}

/** What an address is, if no machine holds it or asks for it. */
export function unheldLink(address: Address, pool: Pool | undefined, book: Book, now: number): Link {
  const text = formatAddress(address);
  const entry = book.at(address);
  const another = "Give the machine another address.";
  const special = pool?.special.get(address);
  if (special) return broken("pool", `${text} is ${special} of ${pool?.key}`, `No machine can get it. ${another}`);
  if (pool?.reservations.has(address))
    return broken("pool", `${text} is set aside in ${pool.key}`, "Give the reservation a macAddress, or remove it.");
  if (pool && contains(pool.excluded, address))
    return broken("pool", `${text} is excluded from ${pool.key}`, `Take it out of pool.exclude. Or: ${another}`);
  if (entry && !isHeld(entry)) {
    const fate = isReusable(entry, now) ? "is free again" : `is kept back until ${entry.reusableAt}`;
    const finding = `${text} was released by ${describeOwner(entry.owner)} (${entry.mac ?? "no MAC"}), and ${fate}`;
    return broken("ledger", finding, "If the machine still needs an address, create its claim again.");
  }
  const where = pool && contains(pool.dynamic, address) ? "is free in" : "is outside the ranges of";
  return (
    missingBlock(address, pool, book) ??
    broken("ledger", `${text} ${where} ${pool?.key}`, "To give it to a machine, set it as the claim's ipAddress.")
  );
}

export interface NodeFacts extends Awaited<ReturnType<typeof readNode>> {
  lease: Guarded<Lease | undefined>;
  /** Why the node is looked at. */
  part: string;
}

/** A fault of one node is a warning, since another may answer. */
export function nodeLink({ node, part, order, port, findings, lease }: NodeFacts, now: number): Link {
  const name = `${node} (${part})`;
  const checkAgent = `Check the berth-agent pod on ${node}, and that it reaches the API server.`;
  if (!order) return warning("node", `${name} is not told to serve the pool`, "Check the pool's nodeSelector.");
  if (lease !== FORBIDDEN && !seemsHeld(lease, now))
    return warning("node", `${name}: its agent's Lease is not held`, checkAgent);
  const segment = `${order.interface || "its --nic"}${order.vlan ? `, VLAN ${order.vlan}` : ""}`;
  if (!port?.ready) return warning("node", `${name} has no port on ${segment}`, port?.message ?? checkAgent);
  const renewed = lease !== FORBIDDEN && lease?.spec?.renewTime;
  const finding = `${name}: port on ${segment}${renewed ? `, Lease renewed ${duration(now - Date.parse(renewed))} ago` : ""}`;
  return findings?.isolated ? warning("node", `${finding}, but it hears no other agent`) : ok("node", finding);
}

export const answers = ({ port, lease }: NodeFacts, now: number): boolean =>
  port?.ready === true && (lease === FORBIDDEN || seemsHeld(lease, now));

/** `silent` if the speakers' own reports show that none of them answers, whatever the pool's status says. */
export function speakersLink(object: IPPool, silent: boolean): Link {
  const served = findCondition(object, "Served");
  const speakers = object.status?.speakers?.join(" and ");
  if (!served) return broken("speakers", "the controller has named none", CHECK_CONTROLLER);
  if (served.status !== "True") return broken("speakers", `no node answers: ${served.reason}`, served.message);
  if (silent) {
    const remedy = `Start the agents on those nodes. Only a running controller names others. ${CHECK_CONTROLLER}`;
    return broken("speakers", `${speakers} cannot answer`, remedy);
  }
  return served.reason === "Served"
    ? ok("speakers", speakers ?? "")
    : warning("speakers", `${speakers}: ${served.reason}`, served.message);
}

/** A conflict over this very address breaks the link. Any other is a warning. */
export function wireLink(object: IPPool, nodes: NodeFacts[], address: Address | undefined, mac?: string): Link[] {
  const conflict = findCondition(object, "Conflict");
  const advice = conflict?.status === "True" ? conflict.message : undefined;
  const text = address === undefined ? undefined : formatAddress(address);
  const remedy = advice ?? "Find the other machine and move it, or give this one another address.";
  for (const { node, findings } of nodes) {
    const rival = findings?.machines?.find((use) => use.address === text && use.mac !== mac);
    if (rival) return [broken("wire", `${node} hears ${rival.mac} using ${text}`, remedy)];
    if (findings?.declines?.some((use) => use.address === text && use.mac === mac))
      return [broken("wire", `${mac} declined ${text}`, remedy)];
  }
  if (!conflict || (!advice && nodes.length === 0)) return [];
  return [advice ? warning("wire", `the pool has a conflict: ${conflict.reason}`, advice) : ok("wire", "no conflict")];
}
