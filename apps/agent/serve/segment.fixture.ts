import { vi } from "vitest";
import { buildRequest, readReply } from "#dhcp/client";
import { toMac } from "#dhcp/mac";
import { Message } from "#dhcp/message";
import { ReplyWriter } from "#dhcp/reply";
import { toAddress } from "#ipam/address";
import { writeArpRequest } from "#link/arp";
import { macBytes } from "#link/mac";
import { toBlock } from "./block.js";
import { Counters } from "./counters.js";
import { bySegment } from "./pools.js";
import { Responder } from "./responder.js";
import { Table } from "./table.js";

export const GUEST = "52:54:00:00:00:01";
export const ADDRESS = "10.20.0.10";
export const SERVER = "10.20.0.2";

export function poolsOf(...pools) {
  const lab = { name: "default/lab", network: "default/lab", interface: "br0", role: "Primary", leaseTime: 300 };
  const served = pools.map((pool) => ({ ...lab, cidr: "10.20.0.0/16", serverIP: SERVER, ...pool }));
  return bySegment(served, vi.fn()).get("br0/0");
}

/** Takes each address's MAC, or its entry. */
export function blockWith(holders, network = "default/lab") {
  const entries = Object.entries(holders).map(([address, entry]) => [
    address,
    { since: "2026-01-01T00:00:00Z", ...(typeof entry === "string" ? { mac: entry } : entry) },
  ]);
  return toBlock({ network, cidr: `${entries[0][0]}/24`, entries: Object.fromEntries(entries) }, "1");
}

export function arpRequest(mac, sender, target, to = "ff:ff:ff:ff:ff:ff") {
  const frame = Buffer.alloc(60);
  writeArpRequest(frame, 0, macBytes(mac), toAddress(sender), toAddress(target));
  frame.set(macBytes(to));
  return frame;
}

/** Agents on one switch, on fake timers. They hear all that guests send, and each other's broadcasts. */
export class Segment {
  /** What the agents have sent. */
  sent = [];
  agents = [];

  constructor(...roles) {
    for (const role of roles) this.add(role);
  }

  add(role) {
    const mac = `be:27:4d:00:00:${(this.agents.length + 1).toString(16).padStart(2, "0")}`;
    const shared = {
      table: new Table(),
      counters: new Counters(),
      request: new Message(),
      writer: new ReplyWriter(),
      inTouch: true,
      leaving: false,
      onRelieved: vi.fn(),
      onDecline: vi.fn(),
      onError(error) {
        throw error;
      },
    };
    shared.table.put(blockWith({ [ADDRESS]: GUEST }));
    const output = Buffer.alloc(2048);
    const send = (length) => {
      const frame = Buffer.from(output.subarray(0, length));
      this.sent.push(frame);
      if (frame[0] === 0xff) setImmediate(() => this.deliver(frame, agent));
    };
    const socket = { output, slot: 0, send };
    const station = { mac: toMac(mac), macBytes: macBytes(mac), mtu: 1500, socket, pools: poolsOf({ role }) };
    const agent = { mac, shared, station, responder: new Responder(shared, station), dropped: shared.counters.dropped };
    this.agents.push(agent);
  }

  deliver(frame, except) {
    for (const agent of this.agents) if (agent !== except) agent.responder.handle(frame, 0, frame.length);
  }

  /** Delivers a frame, lets time pass, and gives what was sent meanwhile. */
  play(frame, ms = 0) {
    this.sent = [];
    this.deliver(frame);
    vi.advanceTimersByTime(ms);
    return this.sent;
  }

  ask(fields, ms) {
    const frame = buildRequest({ type: "DISCOVER", mac: GUEST, xid: 1, ...fields });
    return this.play(frame, ms).flatMap((sent) => readReply(sent) ?? []);
  }
}
