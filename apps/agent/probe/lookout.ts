import type { Findings, ProbeOrder } from "#api/kinds";
import { BROADCAST_MAC, type Mac, readMac } from "#dhcp/mac";
import { type Address, toAddress } from "#ipam/address";
import { contains, type RangeSet, union } from "#ipam/ranges";
import { ARP_SENDER_MAC, arpSender, arpTarget, isArpRequest } from "#link/arp";
import { type Binding, blockKey } from "../serve/block.js";
import type { Shared, Station } from "../serve/station.js";
import { Company } from "./company.js";
import { Evidence } from "./evidence.js";
import { sendArpProbe, sendDiscover } from "./send.js";
import { ServerAddresses } from "./server-addresses.js";
import { sightingOf } from "./sighting.js";

export const SWEEP_MS = 20_000;
const RECHECK_MS = 4000;
/** A new speaker sweeps at once, again after this, and then at gaps that grow fourfold. */
const FIRST_GAP_MS = 1000;
const PROBES_PER_TICK = 64;
/** How many frames of each sort get a closer look between two ticks. A flood of one sort starves no other. */
const ALLOWANCE = { overheard: 64, answers: 256, offers: 8, calls: 8 };
const ARP_TARGET_MAC = ARP_SENDER_MAC + 10;

/** Probes one segment and listens to it. The `hear` methods are on the packet path. */
export class Lookout {
  readonly company = new Company(performance.now());
  private readonly evidence = new Evidence();
  private readonly serverAddresses: ServerAddresses;
  private readonly allowance = { ...ALLOWANCE };
  private readonly queue = new Set<Address>();
  /** Empty on a stand-by. */
  private orders: ProbeOrder[] = [];
  private ranges: RangeSet = [];
  private due = new Set<Address>();
  private works = false;
  private sweepAt = 0;
  private sweepGap = FIRST_GAP_MS;
  private recheckAt = 0;

  constructor(
    private readonly shared: Pick<Shared, "table" | "inTouch">,
    private readonly station: Station,
    /** The agent may now be free to answer for a `serverIP`. */
    private readonly onFree: () => void,
  ) {
    this.serverAddresses = new ServerAddresses(station, onFree);
  }

  /** To be called when the pools or the port's state may have changed. */
  attend(portWorks: boolean): void {
    this.works = portWorks;
    const addresses = portWorks ? this.station.pools.all.map(({ subnet }) => subnet.serverIP) : [];
    this.serverAddresses.set(addresses, performance.now());
  }

  /** Takes this segment's share of the orders, which are keyed by pool. */
  follow(all: Map<string, ProbeOrder>): void {
    const orders = this.station.pools.all.flatMap(({ name }) => all.get(name) ?? []);
    if (orders.length > this.orders.length) {
      this.sweepAt = 0;
      this.sweepGap = FIRST_GAP_MS;
    }
    this.orders = orders;
    const ranges = orders.flatMap((order) => order.ranges ?? []);
    this.ranges = union(ranges.map(({ start, end }) => ({ first: toAddress(start), last: toAddress(end) })));
    const due = new Set(orders.flatMap(({ next = [] }) => next.map(toAddress)));
    for (const address of due) if (!this.due.has(address)) this.queue.add(address);
    this.due = due;
  }

  restore(findings: Findings, now: number): void {
    this.evidence.restore(findings, now);
    if (findings.isolated) this.company.restoreIsolated();
  }

  mayAnswerFor(serverIP: Address): boolean {
    return this.serverAddresses.isProbed(serverIP) && !this.evidence.yields(serverIP);
  }

  /** ARP from a machine. What is overheard only prompts a probe: a finding needs an answer. */
  hearArp(frame: Buffer, at: number, address: Address, mac: Mac): void {
    if (address === 0) return;
    const { station, evidence, allowance } = this;
    const isServerIP = station.pools.servedFrom(address) !== undefined;
    if (!isServerIP) {
      if (this.orders.length === 0) return;
      if (this.holds(address, mac)) return evidence.accepted(address);
    }
    if (evidence.refresh(address, mac)) return;
    const isAnswer = !isArpRequest(frame, at) && readMac(frame, at + ARP_TARGET_MAC) === station.mac;
    if (isAnswer ? allowance.answers === 0 : allowance.overheard === 0) return;
    if (isAnswer) allowance.answers--;
    else allowance.overheard--;
    if (!(isServerIP || this.shared.inTouch) || !this.isAmiss(address, mac)) return;
    if (!isAnswer) return sendArpProbe(station, address, mac);
    // A guest of berth's own cannot have been there before berth.
    const first = this.serverAddresses.isNew(address, performance.now()) && !this.shared.table.has(mac);
    evidence.addMachine(address, mac, { isServerIP, first });
  }

  /** ARP from another agent. A broadcast probe is a call, and is answered in kind. */
  hearSiblingArp(frame: Buffer, at: number): void {
    if (arpSender(frame, at) !== 0 || readMac(frame, at) !== BROADCAST_MAC || this.allowance.calls === 0) return;
    this.allowance.calls--;
    sendArpProbe(this.station, arpTarget(frame, at), readMac(frame, at + ARP_SENDER_MAC));
  }

  /** A DHCP reply to this port's own MAC. */
  hearOffer(frame: Buffer, at: number, length: number): void {
    if (this.orders.length === 0 || this.allowance.offers === 0) return;
    this.allowance.offers--;
    const sighting = sightingOf(frame, at, length, this.station.macBytes);
    if (sighting?.kind === "Server") this.evidence.addServer(sighting);
  }

  hearDecline({ address, mac }: Binding): void {
    if (this.orders.length === 0 || !this.evidence.addDecline(address, mac, performance.now())) return;
    if (this.allowance.overheard === 0) return;
    this.allowance.overheard--;
    sendArpProbe(this.station, address);
  }

  /** Once a second. `pace` stretches the intervals, so that the cost does not grow with the number of pools. */
  tick(now: number, pace: number): void {
    Object.assign(this.allowance, ALLOWANCE);
    if (now >= this.recheckAt) this.recheck(now, pace);
    if (!this.works) return;
    if (this.orders.length > 0 && now >= this.sweepAt) this.sweep(now, pace);
    if (this.queue.size > 0 && this.shared.inTouch) this.probeQueued();
  }

  /** Undefined if all is well. A stand-by tells only of itself, or every node would write for each finding. */
  findings(): Findings | undefined {
    const isolated = this.company.isIsolated || undefined;
    const facts = this.orders.length > 0 && !this.evidence.isEmpty ? this.evidence.facts() : undefined;
    return facts || isolated ? { ...this.station.pools.segment, ...facts, isolated } : undefined;
  }

  private sweep(now: number, pace: number): void {
    // Gaps shorter than a slow server's answer must not count against it.
    if (this.sweepGap > RECHECK_MS) this.evidence.askServers();
    sendDiscover(this.station);
    for (const { subnet } of this.station.pools.all) this.queue.add(subnet.serverIP);
    for (const address of this.due) this.queue.add(address);
    this.sweepAt = now + this.sweepGap * pace;
    this.sweepGap = Math.min(this.sweepGap * 4, SWEEP_MS);
  }

  private probeQueued(): void {
    let left = PROBES_PER_TICK;
    for (const address of this.queue) {
      if (left-- === 0) return;
      this.queue.delete(address);
      // A client that is checking its new address would take the probe for a rival's.
      if (this.holderOf(address) === undefined) sendArpProbe(this.station, address);
    }
  }

  private recheck(now: number, pace: number): void {
    const { station, evidence, orders } = this;
    this.recheckAt = now + RECHECK_MS * pace;
    const speaker = orders.some(({ partnered }) => partnered) ? "Speaker" : "Alone";
    const role = !this.works ? "Alone" : orders.length > 0 ? speaker : "Standby";
    const [pool] = station.pools.all;
    // No machine has the network's own address, so a call disturbs none.
    if (this.company.recheck(now, role, 1.5 * SWEEP_MS * pace) && pool) {
      sendArpProbe(station, pool.subnet.range.first, BROADCAST_MAC);
    }
    if (evidence.isEmpty) return;

    const trusted = this.shared.inTouch;
    const stillAmiss = (address: Address, mac: Mac) => !trusted || this.isAmiss(address, mac);
    for (const [address, mac] of evidence.recheckMachines(stillAmiss)) sendArpProbe(station, address, mac);
    evidence.expireDeclines(now, (address, mac) => !trusted || this.holds(address, mac));
    if (evidence.awaitsServer) {
      evidence.askServers();
      sendDiscover(station);
    }
    this.onFree();
  }

  private holds(address: Address, mac: Mac): boolean {
    return this.shared.table.find(mac, this.station.pools)?.address === address;
  }

  private isAmiss(address: Address, mac: Mac): boolean {
    const holder = this.holderOf(address);
    if (typeof holder === "number") return holder !== mac;
    if (this.station.pools.servedFrom(address)) return true;
    return holder === undefined && contains(this.ranges, address);
  }

  private holderOf(address: Address): Mac | "AnyMac" | undefined {
    const pool = this.station.pools.all.find(({ subnet }) => subnet.contains(address));
    const block = pool && this.shared.table.blocks.get(blockKey(pool.network, address));
    if (block?.withoutMac.includes(address)) return "AnyMac";
    return block?.bindings.find((binding) => binding.address === address)?.mac;
  }
}
