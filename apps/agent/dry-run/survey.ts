import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Address } from "#ipam/address";
import { arpSender, isArp, writeArpProbe } from "#link/arp";
import { macBytes } from "#link/mac";
import type { PortPlan } from "#link/plan";
import { addTemporaryPort } from "#link/port";
import { type Handlers, PacketSocket } from "#link/socket";
import { sendArpProbe, sendDiscover } from "../probe/send.js";
import { sightingOf } from "../probe/sighting.js";
import type { WireReport } from "./report.js";

const SOURCE_MAC = 6;
/** 192.0.2.0, from RFC 5737. A probe for it shows whether a bridge carries ARP. */
const NOBODY: Address = 0xc0000200;
const ROUNDS = 3;
const ROUND_MS = 700;
/** Each probe reaches every machine on the segment, so they go out in small bursts. */
const BURST = 32;
const BURST_GAP_MS = 10;
/** Of servers and of agents. A guest can forge any number. */
const MAX_HEARD = 16;
const MAX_MACS_PER_ADDRESS = 4;

/** What probing one segment showed. */
export interface Heard {
  servers: Map<string, WireReport["foreignServers"][number]>;
  agents: Set<string>;
  /** For each address probed, the MACs that use it, apart from berth's ports. */
  users: Map<Address, Set<string>>;
  /** The serverIPs that an agent answered for. */
  spokenFor: Set<Address>;
  /** On a bridge: which of the probes it carried to a second port. */
  carried?: { arp: boolean; dhcp: boolean };
}

export interface Targets {
  serverIPs: Address[];
  /** With the serverIPs. */
  addresses: Address[];
}

/** Probes one segment from a temporary port. It has no way to answer a client. */
export class Survey {
  readonly heard: Heard = { servers: new Map(), agents: new Set(), users: new Map(), spokenFor: new Set() };
  private readonly outlet: { macBytes: Buffer; socket: PacketSocket };
  private failure: unknown;

  /** Throws a LinkError. What it makes, even then, is removed by running `undo` from its end. */
  constructor(
    plan: PortPlan,
    private readonly targets: Targets,
    private readonly undo: (() => void)[],
  ) {
    for (const address of targets.addresses) this.heard.users.set(address, new Set());
    this.outlet = this.open(plan, (frame, at, length) => this.hear(frame, at, length));
    if (plan.kind !== "veth") return;
    // A firewall's rules are beyond reading here, but what they do to a guest's frames can be seen.
    const carried = { arp: false, dhcp: false };
    this.heard.carried = carried;
    this.open(plan, (frame, at, length) => {
      if (this.outlet.macBytes.compare(frame, at + SOURCE_MAC, at + SOURCE_MAC + 6) !== 0) return;
      carried[isArp(frame, at, length) ? "arp" : "dhcp"] = true;
    });
  }

  async listen(ms: number): Promise<void> {
    const end = AbortSignal.timeout(ms);
    await Promise.all([sleep(ms), this.probe(end)]);
    // Timers run before sockets are read. After a stall, an answer that came meanwhile must be heard first.
    await nextTurn();
    if (this.failure) throw this.failure;
  }

  private async probe(end: AbortSignal): Promise<void> {
    for (let round = 0; round < ROUNDS && !end.aborted; round++) {
      sendDiscover(this.outlet);
      if (this.heard.carried?.arp === false) sendArpProbe(this.outlet, NOBODY);
      if (round === 1) this.callSpeakers();
      const silent = [...this.heard.users].filter(([, macs]) => macs.size === 0);
      for (const [i, [address]] of silent.entries()) {
        if (end.aborted) return;
        sendArpProbe(this.outlet, address);
        if (i % BURST === BURST - 1) await sleep(BURST_GAP_MS);
      }
      if (round < ROUNDS - 1 && !end.aborted) await sleep(ROUND_MS);
    }
  }

  /** By broadcast, as a guest asks, and only once: a retry would wake this node's own standby. */
  private callSpeakers(): void {
    const { socket, macBytes } = this.outlet;
    for (const address of this.targets.serverIPs) {
      if (!this.heard.users.get(address)?.size)
        socket.send(writeArpProbe(socket.output, socket.slot, macBytes, address));
    }
  }

  private hear(frame: Buffer, at: number, length: number): void {
    const { servers, agents, users, spokenFor } = this.heard;
    const sighting = sightingOf(frame, at, length, this.outlet.macBytes);
    if (sighting?.kind === "Server" && servers.size < MAX_HEARD) {
      const { address, mac, offer } = sighting;
      servers.set(`${address} ${mac}`, { address, mac, offer });
    } else if (sighting?.kind === "Machine") {
      const macs = users.get(sighting.address);
      if (macs && macs.size < MAX_MACS_PER_ADDRESS) macs.add(sighting.mac);
    } else if (sighting?.kind === "Sibling" && isArp(frame, at, length)) {
      const address = arpSender(frame, at);
      if (!this.targets.serverIPs.includes(address)) return;
      spokenFor.add(address);
      if (agents.size < MAX_HEARD) agents.add(sighting.mac);
    }
  }

  private open(plan: PortPlan, onFrame: Handlers["onFrame"]) {
    const port = addTemporaryPort(plan);
    this.undo.push(() => port.remove());
    const socket = new PacketSocket(port.index, {
      onFrame,
      onError: (error) => (this.failure ??= error),
      onGone: () => (this.failure ??= new Error(`its port ${port.name} was deleted`)),
    });
    this.undo.push(() => socket.close());
    return { macBytes: macBytes(port.mac), socket };
  }
}
