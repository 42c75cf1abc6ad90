import type { Findings } from "#api/kinds";
import { formatMac, type Mac, toMac } from "#dhcp/mac";
import { type Address, formatAddress, toAddress } from "#ipam/address";

export const MAX_MACHINES = 128;
export const MAX_SERVERS = 4;
const MAX_PROXIES = 4;
export const MAX_DECLINES = 16;
/** A MAC that answers for more addresses is taken for a proxy or a forger, and is not believed. */
export const MAX_ADDRESSES_PER_MAC = 8;
/** A finding ends when this many probes in a row go unanswered. */
export const MAX_UNANSWERED = 3;
export const DECLINE_MS = 300_000;

export type Facts = Pick<Findings, "servers" | "machines" | "proxies" | "declines">;

interface Machine {
  mac: Mac;
  /** It had a `serverIP` before this agent did. */
  first: boolean;
  unanswered: number;
}

interface Server {
  address: string;
  mac: string;
  offer: string;
}

const orNothing = <T>(list: T[]) => (list.length > 0 ? list : undefined);
const inOrder = <T>(map: Map<Address, T>) => [...map].sort(([a], [b]) => a - b);

/** What is known to be wrong on one segment. Every list is bounded, and every item expires. */
export class Evidence {
  private readonly machines = new Map<Address, Machine>();
  private readonly addressCounts = new Map<Mac, number>();
  /** Proxies from before a restart, each with the rechecks left in which to be found again. */
  private readonly formerProxies = new Map<Mac, number>();
  private readonly servers = new Map<string, { server: Server; unanswered: number }>();
  private readonly declines = new Map<Address, { mac: Mac; at: number }>();

  get isEmpty(): boolean {
    return this.machines.size + this.servers.size + this.declines.size + this.formerProxies.size === 0;
  }

  /** Whether something is on record for the address. Hearing the same MAC again keeps it there. */
  refresh(address: Address, mac: Mac): boolean {
    const machine = this.machines.get(address);
    if (machine?.mac === mac) machine.unanswered = 0;
    return machine !== undefined;
  }

  /** A `serverIP` finds room even in a full list. */
  addMachine(address: Address, mac: Mac, { isServerIP = false, first = false } = {}): void {
    const count = this.addressCounts.get(mac) ?? 0;
    if (this.machines.has(address) || count > MAX_ADDRESSES_PER_MAC) return;
    if (this.machines.size >= MAX_MACHINES && !isServerIP) return;
    this.machines.set(address, { mac, first, unanswered: 0 });
    this.addressCounts.set(mac, count + 1);
  }

  /** Whether another machine had this `serverIP` first, and still has it. */
  yields(serverIP: Address): boolean {
    const machine = this.machines.get(serverIP);
    return machine !== undefined && machine.first && !this.isProxy(machine.mac);
  }

  /** The first offer stands, since a server may offer another address each time. */
  addServer({ address, mac, offer }: Server): void {
    const key = `${address} ${mac}`;
    const server = this.servers.get(key)?.server ?? { address, mac, offer };
    if (this.servers.has(key) || this.servers.size < MAX_SERVERS) this.servers.set(key, { server, unanswered: 0 });
  }

  /** Returns whether it is new. */
  addDecline(address: Address, mac: Mac, now: number): boolean {
    const isNew = !this.declines.has(address);
    if (isNew && this.declines.size >= MAX_DECLINES) return false;
    this.declines.set(address, { mac, at: now });
    return isNew;
  }

  /** The holder uses its address, so it has stopped declining it. */
  accepted(address: Address): void {
    if (this.declines.size > 0) this.declines.delete(address);
  }

  /** Forgets the machines that have gone quiet or do no wrong, and gives the rest, to be probed again. */
  recheckMachines(isAmiss: (address: Address, mac: Mac) => boolean): [Address, Mac][] {
    for (const [mac, left] of this.formerProxies) {
      if (left > 0) this.formerProxies.set(mac, left - 1);
      else this.formerProxies.delete(mac);
    }
    for (const [address, machine] of this.machines) {
      if (machine.unanswered++ >= MAX_UNANSWERED || !isAmiss(address, machine.mac)) this.removeMachine(address);
    }
    return [...this.machines].map(([address, { mac }]) => [address, mac]);
  }

  /** Whether a known server has yet to answer the last DISCOVER. */
  get awaitsServer(): boolean {
    return [...this.servers.values()].some(({ unanswered }) => unanswered > 0);
  }

  /** To be called before each DISCOVER. */
  askServers(): void {
    for (const [key, known] of this.servers) if (known.unanswered++ >= MAX_UNANSWERED) this.servers.delete(key);
  }

  expireDeclines(now: number, holds: (address: Address, mac: Mac) => boolean): void {
    for (const [address, { mac, at }] of this.declines) {
      if (now - at >= DECLINE_MS || !holds(address, mac)) this.declines.delete(address);
    }
  }

  /** In a fixed order, with no time or count, so that the same facts are the same status. */
  facts(): Facts {
    const proxies = [...new Set([...this.addressCounts.keys(), ...this.formerProxies.keys()])].filter((mac) =>
      this.isProxy(mac),
    );
    const machines = inOrder(this.machines)
      .filter(([, { mac }]) => !this.isProxy(mac))
      .sort(([, a], [, b]) => Number(b.first) - Number(a.first))
      .slice(0, MAX_MACHINES);
    const use = (address: Address, mac: Mac) => ({ address: formatAddress(address), mac: formatMac(mac) });
    return {
      servers: orNothing([...this.servers].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, { server }]) => server)),
      machines: orNothing(machines.map(([at, { mac, first }]) => ({ ...use(at, mac), first: first || undefined }))),
      proxies: orNothing(proxies.map(formatMac).sort().slice(0, MAX_PROXIES)),
      declines: orNothing(inOrder(this.declines).map(([address, { mac }]) => use(address, mac))),
    };
  }

  /** Takes up what was reported before a restart. It then expires like anything else. */
  restore({ servers = [], machines = [], proxies = [], declines = [] }: Facts, now: number): void {
    for (const mac of proxies) this.formerProxies.set(toMac(mac), MAX_UNANSWERED);
    for (const server of servers) {
      this.servers.delete(`${server.address} ${server.mac}`);
      this.addServer(server);
    }
    for (const { address, mac, first } of machines) {
      this.removeMachine(toAddress(address));
      this.addMachine(toAddress(address), toMac(mac), { first });
    }
    for (const { address, mac } of declines) this.addDecline(toAddress(address), toMac(mac), now);
  }

  private isProxy(mac: Mac): boolean {
    return (this.addressCounts.get(mac) ?? 0) > MAX_ADDRESSES_PER_MAC || this.formerProxies.has(mac);
  }

  private removeMachine(address: Address): void {
    const machine = this.machines.get(address);
    if (!machine) return;
    this.machines.delete(address);
    const left = (this.addressCounts.get(machine.mac) ?? 0) - 1;
    if (left > 0) this.addressCounts.set(machine.mac, left);
    else this.addressCounts.delete(machine.mac);
  }
}
