// Every reason for which a demand goes unmet. No message holds a count, or each allocation would rewrite them all.
import { type Address, formatAddress } from "./address.js";
import type { Line } from "./book.js";
import { describeOwner } from "./demand.js";
import { macKeptUntil } from "./entry.js";
import type { Pool, Problem } from "./pool.js";

const ANOTHER = "Choose another address.";

export const noPool = (network: string): Problem => ({
  reason: "NoPool",
  message: `No IPPool has networkName ${network}. Create one, or correct the name.`,
});

export const poolGone = (address: Address, pool: string): Problem => ({
  reason: "NoPool",
  message: `${formatAddress(address)} is kept, but not served, because its pool ${pool} is gone. Create that pool again: with another cidr if you mean to renumber. If it is gone for good, \`berth repair ${pool} --release\` moves its claims to the network's other pools.`,
});

export const halted = (pool: Pool, halt: Problem): Problem => ({
  reason: halt.reason === "Paused" ? "PoolPaused" : "PoolNotReady",
  message: `Pool ${pool.key} is not ready (${halt.reason}). Its Ready condition says what to do.`,
});

export const notAllowed = (pool: Pool, namespace: string): Problem => ({
  reason: "NamespaceNotAllowed",
  message: `Namespace ${namespace} does not match spec.allowedNamespaces of pool ${pool.key}. An administrator can label it.`,
});

export const exhausted = (pool: Pool): Problem => ({
  reason: "PoolExhausted",
  message: `Pool ${pool.key} has no free address. Widen its range, or wait for a released address's lease to run out.`,
});

export const squatted = (pool: Pool): Problem => ({
  reason: "AddressesSquatted",
  message: `Other machines use every free address of pool ${pool.key}; its Conflict condition names them. Move them, or widen its range.`,
});

export const paused: Problem = { reason: "Paused", message: "spec.paused is set: no DHCP and no new address." };

export const macInUse = (mac: string, { entry }: Line): Problem => ({
  reason: "MacInUse",
  message: entry.ownerMissing
    ? `macAddress ${mac} belonged to ${describeOwner(entry.owner)}, which a restore may yet bring back. Wait until ${new Date(macKeptUntil(entry)).toISOString()}.`
    : `macAddress ${mac} already belongs to ${describeOwner(entry.owner)} on this network. Give one of them another MAC.`,
});

export const offSubnet = (address: Address, pools: Pool[]): Problem => ({
  reason: "AddressOffSubnet",
  message: `ipAddress ${formatAddress(address)} is outside ${pools.map(({ subnet }) => subnet.cidr).join(" and ")}. ${ANOTHER}`,
});

export const excluded = (address: Address, pool: Pool): Problem => ({
  reason: "AddressExcluded",
  message: `ipAddress ${formatAddress(address)} is ${pool.special.get(address) ?? "in the exclude list"} of pool ${pool.key}. ${ANOTHER}`,
});

export const reserved = (address: Address, pool: Pool): Problem => ({
  reason: "AddressReserved",
  message: `ipAddress ${formatAddress(address)} is reserved in pool ${pool.key}. Choose another, or give the reservation this MAC.`,
});

export const reservedElsewhere = (mac: string, address: Address): Problem => ({
  reason: "AddressReserved",
  message: `The pool reserves ${formatAddress(address)} for ${mac}, which differs from ipAddress. Remove one of the two.`,
});

export const taken = ({ address, entry }: Line): Problem => ({
  reason: "AddressTaken",
  message: entry.reusableAt
    ? `${formatAddress(address)} was released by ${describeOwner(entry.owner)}, whose lease may last until ${entry.reusableAt}. Wait, or choose another address.`
    : `${formatAddress(address)} is held by ${describeOwner(entry.owner)}. ${ANOTHER}`,
});

export const unwritable = (cause: string): Problem => ({
  reason: "LedgerUnwritable",
  message: `The API server refuses the IPBlock: ${cause}`,
});

/** Whether a reason says that another holder came first. A NIC with no address and such a reason never had one. */
export const isLostToAnother = (reason: string | undefined): boolean =>
  reason === "MacInUse" || reason === "AddressTaken";
