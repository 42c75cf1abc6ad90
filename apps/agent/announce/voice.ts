import type { Logger } from "pino";
import type { AnnounceOrder, AnnounceStatus } from "#api/kinds";
import { readMac, toMac } from "#dhcp/mac";
import { type Address, formatAddress, toAddress } from "#ipam/address";
import { ARP_SENDER_MAC, arpSender, arpTarget, isArpRequest, writeArpAnnouncement, writeArpReply } from "#link/arp";
import { macBytes } from "#link/mac";
import type { Lan, Membership } from "../lan/lan.js";
import { beatFrames, readBeat } from "./beat.js";
import { type Claim, Election } from "./election.js";

/** This node's part in the Service addresses of one network: the election, with a socket and a clock. */
export class Voice {
  private readonly membership: Membership;
  private ranks = new Map<Address, number>();
  /** Only while the interface works. */
  private running: { election: Election; mac: Buffer; identity: string } | undefined;
  private timer: NodeJS.Timeout | undefined;
  private isStepDue = false;

  constructor(
    private readonly cidr: string,
    lan: Lan,
    private readonly log: Logger,
    onStatus: () => void,
  ) {
    this.membership = lan.join(toAddress(cidr.replace(/\/.*/, "")), {
      onArp: (input, offset, length) => this.hear(input, offset, length),
      onChange: () => {
        this.followInterface();
        onStatus();
      },
    });
    this.followInterface();
  }

  get status(): AnnounceStatus {
    const { place, problem } = this.membership;
    const down = place && !place.up ? `${place.name} is down` : undefined;
    return { cidr: this.cidr, interface: place?.name, problem: problem ?? down };
  }

  assign({ addresses = [] }: AnnounceOrder): void {
    this.ranks = new Map(addresses.map(({ address, rank }) => [toAddress(address), rank]));
    this.running?.election.assign(this.ranks, performance.now());
    this.stepSoon();
  }

  /** Hands over whatever it holds. */
  close(): void {
    this.resign();
    this.membership.leave();
  }

  private resign(): void {
    this.beat(this.running?.election.resign() ?? []);
    this.running = undefined;
    clearTimeout(this.timer);
  }

  /** After any break it listens first, since another node has probably taken over. */
  private followInterface(): void {
    const { place, socket } = this.membership;
    const identity = socket && place?.up ? `${place.index} ${place.mac}` : undefined;
    if (identity === this.running?.identity) return;
    this.resign();
    if (!place || !identity) return;
    const election = new Election(toMac(place.mac), (address, held) => {
      const fields = { address: formatAddress(address), interface: place.name };
      this.log.info(fields, held ? "holding a Service address" : "gave up a Service address");
    });
    this.running = { election, mac: macBytes(place.mac), identity };
    election.assign(this.ranks, performance.now());
    this.stepSoon();
  }

  private hear(input: Buffer, at: number, length: number): void {
    const { socket } = this.membership;
    if (!this.running || !socket || this.ranks.size === 0 || !isArpRequest(input, at)) return;
    const { election, mac } = this.running;
    const target = arpTarget(input, at);
    if (election.holds(target)) {
      // An announcement asks nothing.
      if (arpSender(input, at) !== target) socket.send(writeArpReply(socket.output, socket.slot, mac, input, at));
      return;
    }
    const from = readMac(input, at + ARP_SENDER_MAC);
    const now = performance.now();
    readBeat(input, at, length, (address, rank) => {
      if (election.hear(from, address, rank, now)) this.stepSoon();
    });
  }

  /** Sockets are read before this runs, so a process that was stalled does not take its own deafness for silence. */
  private stepSoon(): void {
    if (this.isStepDue) return;
    this.isStepDue = true;
    setImmediate(() => {
      this.isStepDue = false;
      this.step();
    });
  }

  private step(): void {
    clearTimeout(this.timer);
    const { socket } = this.membership;
    if (!this.running || !socket) return;
    const { election, mac } = this.running;
    const now = performance.now();
    const { beat, announce, nextAt } = election.step(now);
    socket.batch(() => {
      this.beat(beat);
      for (const address of announce) socket.send(writeArpAnnouncement(socket.output, socket.slot, mac, address));
    });
    if (nextAt < Infinity) this.timer = setTimeout(() => this.stepSoon(), Math.ceil(nextAt - now));
  }

  private beat(claims: Claim[]): void {
    const { place, socket } = this.membership;
    if (!this.running || !place) return;
    for (const frame of beatFrames(this.running.mac, place.address, claims)) socket?.sendFrame(frame);
  }
}
