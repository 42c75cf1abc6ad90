import { BROADCAST_MAC, type Mac, readMac } from "#dhcp/mac";
import type { Message } from "#dhcp/message";
import type { ReplyWriter, Sender } from "#dhcp/reply";
import { isPortMac } from "#link/mac";
import type { PacketSocket } from "#link/socket";
import type { Lookout } from "../probe/lookout.js";
import type { Binding } from "./block.js";
import type { Counters } from "./counters.js";
import type { Pool, SegmentPools } from "./pools.js";
import type { Table } from "./table.js";

/** What all of a node's segments have in common. */
export interface Shared {
  table: Table;
  counters: Counters;
  request: Message;
  writer: ReplyWriter;
  /** False while the table may be behind the ledger. */
  inTouch: boolean;
  /** A stopping agent announces nothing, since that could undo its successor's announcement. */
  leaving: boolean;
  /** Stands in for every segment's interface. */
  nic?: string;
  /** Another agent has announced a `serverIP` that led here. */
  onRelieved(): void;
  onDecline(binding: Binding, pool: Pool): void;
  /** Absent unless the log is at debug level. */
  onUnknownMac?(mac: Mac): void;
  onError(error: unknown): void;
}

/** The agent's place on one segment. */
export interface Station extends Sender {
  macBytes: Buffer;
  socket: Pick<PacketSocket, "output" | "slot" | "send">;
  pools: SegmentPools;
  /** Absent where nothing is probed. */
  lookout?: Lookout;
}

/** A frame for a sibling arrives here when the switch has lost that sibling and floods. */
export function destinationOf(frame: Buffer, at: number, own: Mac): "Own" | "Everyone" | "Sibling" | "Other" {
  const target = readMac(frame, at);
  if (target === BROADCAST_MAC) return "Everyone";
  if (target === own) return "Own";
  return isPortMac(frame, at) ? "Sibling" : "Other";
}
