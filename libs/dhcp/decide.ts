import type { Boot } from "#api/kinds";
import type { Address } from "#ipam/address";
import type { Message } from "./message.js";
import type { Subnet } from "./subnet.js";

/** What the ledger holds for one MAC. */
export interface Holder {
  address: Address;
  hostname?: string | undefined;
  boot?: Boot | undefined;
}

export type Answer = "OFFER" | "ACK" | "NAK";

export type Silence =
  | "ForeignRelay"
  | "OtherServer"
  | "NoAddress"
  | "NotOffered"
  | "WrongSubnet"
  | "Declined"
  | "Released"
  | "UnsupportedType";

export const isAnswer = (verdict: Answer | Silence): verdict is Answer =>
  verdict === "OFFER" || verdict === "ACK" || verdict === "NAK";

/** The address that a REQUEST is about, or 0. */
export const addressAskedFor = (request: Message): Address => request.requested || request.ciaddr;

/** What a known machine's request gets (RFC 2131, 4.3). Every agent with the same ledger decides alike. */
export function decide(request: Message, holder: Holder, subnet: Subnet): Answer | Silence {
  const { type, giaddr, ciaddr, serverId } = request;
  if (giaddr !== 0 && !subnet.contains(giaddr)) return "ForeignRelay";
  if (type === "DISCOVER") return "OFFER";
  if (type === "INFORM") return ciaddr === 0 || subnet.contains(ciaddr) ? "ACK" : "WrongSubnet";
  if (serverId !== 0 && serverId !== subnet.serverIP) return "OtherServer";
  if (type === "DECLINE") return "Declined";
  if (type === "RELEASE") return "Released";
  if (type !== "REQUEST") return "UnsupportedType";

  const wanted = addressAskedFor(request);
  if (wanted === holder.address) return "ACK";
  if (wanted === 0) return "NoAddress";
  // The offer may have come from an agent whose ledger is ahead of ours, and that agent will confirm it.
  return serverId === 0 ? "NAK" : "NotOffered";
}
