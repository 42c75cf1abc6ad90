import type { Boot } from "#api/kinds";
import type { Address } from "./address.js";
import type { Problem, Reservation } from "./pool.js";

/** The wish for one address, whoever has it: a NIC, a reservation, a pool without a serverIP. */
export interface Demand {
  /** `Kind/namespace/name/part`. The first three name the holder, the object that asks. */
  owner: string;
  network: string;
  role: "claim" | "reservation" | "server";
  /** The pool that must serve it. Default: any on the network. */
  pool?: string;
  mac?: string;
  hostname?: string;
  boot?: Boot;
  /** A static address. */
  address?: Address;
  /** What the holder's status already shows. */
  bound?: Address;
  paused?: boolean;
  /** When addresses are scarce, older demands go first. */
  created: string;
}

/** With both set, the owner keeps an address but did not get what it asked for. */
export interface Outcome {
  address?: Address;
  problem?: Problem;
}

export const holderOf = (owner: string): string => owner.split("/", 3).join("/");

export function parseOwner(owner: string): { kind: string; namespace: string; name: string } {
  const [kind = "", namespace = "", name = ""] = owner.split("/", 3);
  return { kind, namespace, name };
}

export function describeOwner(owner: string): string {
  const { kind, namespace, name } = parseOwner(owner);
  return `${kind} ${namespace}/${name}`;
}

export const isPoolOwned = (owner: string): boolean => owner.startsWith("IPPool/");

/** Whether a reservation is for this claim, by its MAC or by its name. */
export function isReservedFor({ mac, claim }: Reservation, holder: Pick<Demand, "owner" | "mac">): boolean {
  if (mac !== undefined && holder.mac !== undefined) return mac === holder.mac;
  return claim !== undefined && !isPoolOwned(holder.owner) && claim === claimKeyOf(holder.owner);
}

export const claimKeyOf = (owner: string): string => owner.split("/", 3).slice(1).join("/");
