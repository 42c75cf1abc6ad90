import { BROADCAST_MAC, readMac, writeMac } from "#dhcp/mac";
import type { Address } from "#ipam/address";
import { ARP_SENDER_MAC, arpSender, arpTarget, isArpRequest, writeArpAnnouncement, writeArpReply } from "#link/arp";
import { isAgentMac, isPortMac } from "#link/mac";
import type { AddressChecks } from "./address-checks.js";
import type { Drop } from "./counters.js";
import type { Pool } from "./pools.js";
import { Retries, standbyDelayMs } from "./retries.js";
import { destinationOf, type Shared, type Station } from "./station.js";
import { WaitingRoom } from "./waiting-room.js";

const MIN_RETRY_MS = 500;
/** RFC 5227's gap between two announcements. A new port's first one is easily lost. */
const ANNOUNCE_AGAIN_MS = 2000;
const ARP_TARGET_MAC = ARP_SENDER_MAC + 10;

/** ARP for the pools' `serverIP`s on one segment. Anyone may ask, since routers and relays must. */
export class ArpResponder {
  // Apart, so that a flood of made-up MACs cannot push a guest's first try out of memory.
  private readonly guestRetries = new Retries(MIN_RETRY_MS, 8192);
  private readonly otherRetries = new Retries(MIN_RETRY_MS, 1024);
  private readonly room: WaitingRoom;
  /** The addresses that this node has announced as Primary, each with the timer of its second announcement. */
  private readonly announced = new Map<Address, NodeJS.Timeout>();
  /** The addresses that no other agent has announced since this one did. */
  private readonly pointedHere = new Set<Address>();

  constructor(
    private readonly shared: Shared,
    private readonly station: Station,
    private readonly checks: AddressChecks,
  ) {
    this.room = new WaitingRoom(shared);
  }

  /** Whether guests' ARP caches lead here, so that their renewals would be lost with this port. */
  get drawsRenewals(): boolean {
    return this.station.pools.all.some(({ subnet }) => this.pointedHere.has(subnet.serverIP));
  }

  handle(frame: Buffer, at: number, length: number): Drop | undefined {
    if (isAgentMac(frame, at + ARP_SENDER_MAC)) {
      if (!isArpRequest(frame, at)) this.room.release(readMac(frame, at + ARP_TARGET_MAC), "SiblingAnswered");
      else if (arpSender(frame, at) !== arpTarget(frame, at)) this.station.lookout?.hearSiblingArp(frame, at);
      else if (this.pointedHere.delete(arpTarget(frame, at))) this.shared.onRelieved();
      return "ArpNotForUs";
    }
    const asker = readMac(frame, at + ARP_SENDER_MAC);
    const target = arpTarget(frame, at);
    // A dry run is answered as a guest is, but is no machine to take note of.
    if (!isPortMac(frame, at + ARP_SENDER_MAC)) {
      this.checks.hear(arpSender(frame, at), asker);
      this.station.lookout?.hearArp(frame, at, arpSender(frame, at), asker);
    }
    const pool = this.station.pools.servedFrom(target);
    if (!pool || !isArpRequest(frame, at) || arpSender(frame, at) === target) return "ArpNotForUs";
    const destination = destinationOf(frame, at, this.station.mac);
    if (destination === "Other") return "OtherDestination";
    if (this.isHeldByMachine(pool) || !this.isUncontested(pool)) return "ServerIPHeld";

    const { role } = pool;
    if (destination === "Own" || role === "Primary" || (role === "Secondary" && destination === "Sibling")) {
      return this.reply(frame, at, false);
    }
    const retries = this.shared.table.has(asker) ? this.guestRetries : this.otherRetries;
    if (!retries.hear(asker, target, performance.now())) return "StandingBy";
    const delay = standbyDelayMs(this.station.mac, asker);
    return this.room.hold(asker, delay, frame.subarray(at, at + length), (copy) => this.reply(copy, 0, true));
  }

  /**
   * Points guests' ARP caches here for each pool that this node has become Primary of. A role that may be out of
   * date is not announced: that would draw renewals away from the agent that has it now.
   */
  announce(portWorks: boolean): void {
    const due = this.station.pools.all.filter(
      (pool) => portWorks && pool.role === "Primary" && this.isUncontested(pool),
    );
    const addresses = new Set(due.map(({ subnet }) => subnet.serverIP));
    for (const [address, timer] of this.announced) {
      if (addresses.has(address)) continue;
      clearTimeout(timer);
      this.announced.delete(address);
    }
    if (!this.shared.inTouch) return;
    for (const pool of due) {
      const { serverIP } = pool.subnet;
      if (this.announced.has(serverIP)) continue;
      this.sendAnnouncement(pool);
      this.announced.set(serverIP, setTimeout(() => this.sendAnnouncement(pool), ANNOUNCE_AGAIN_MS).unref());
    }
  }

  close(): void {
    this.room.close();
    this.announce(false);
  }

  private isHeldByMachine({ serverBlock, subnet }: Pool): boolean {
    return this.shared.table.isHeld(serverBlock, subnet.serverIP);
  }

  private isUncontested({ subnet }: Pool): boolean {
    return this.station.lookout?.mayAnswerFor(subnet.serverIP) ?? true;
  }

  private sendAnnouncement(pool: Pool): void {
    const { socket, macBytes } = this.station;
    if (this.shared.leaving || this.isHeldByMachine(pool) || !this.isUncontested(pool)) return;
    socket.send(writeArpAnnouncement(socket.output, socket.slot, macBytes, pool.subnet.serverIP));
    this.pointedHere.add(pool.subnet.serverIP);
  }

  /** A stand-by broadcasts, so that the others hear it and keep quiet. */
  private reply(request: Buffer, at: number, asStandby: boolean): undefined {
    const { socket, macBytes } = this.station;
    const { counters } = this.shared;
    const length = writeArpReply(socket.output, socket.slot, macBytes, request, at);
    if (asStandby) {
      writeMac(socket.output, socket.slot, BROADCAST_MAC);
      counters.standbyAnswers++;
    }
    socket.send(length);
    counters.answered.ARP++;
    return undefined;
  }
}
