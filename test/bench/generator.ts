import { setTimeout as sleep } from "node:timers/promises";
import { HEADERS } from "#dhcp/frame";
import { Message } from "#dhcp/message";
import { FIELD, type MessageType } from "#dhcp/protocol";
import { formatAddress } from "#ipam/address";
import type { PacketSocket } from "#link/socket";
import type { Guest } from "#sandbox/network";
import { openSocketOn } from "#sandbox/socket";
import { macOf, macTailOf } from "./fleet.js";
import type { Work } from "./measure.js";
import { TEMPLATES } from "./requests.js";

/** Exchanges under way at once: enough to keep a server busy, and few enough for a default socket buffer. */
export const WINDOW = 96;
const SWEEP_MS = 100;
const LOST_AFTER_SWEEPS = 10;
const LOW_LOAD_GAP_MS = 2;
const PATIENCE_MS = 180_000;

const SOURCE_MAC_AT = 6;
const UDP_CHECKSUM_AT = HEADERS - 2;

interface Exchange {
  /** Its remainder by WINDOW is the exchange's place in the window. */
  xid: number;
  machine: number;
  awaiting?: MessageType;
  sweeps: number;
}

const templateOf = ({ machine }: Exchange) => TEMPLATES[machine % TEMPLATES.length]!;

/** Takes the machines in turn through DISCOVER, OFFER, REQUEST and ACK as fast as the server answers. */
export class Generator {
  readonly #socket: PacketSocket;
  readonly #reply = new Message();
  readonly #window: Exchange[] = Array.from({ length: WINDOW }, (_, xid) => ({
    xid,
    machine: 0,
    sweeps: 0,
  }));
  /** What each machine was granted; 0 before its first ACK. */
  readonly #granted: Uint32Array;
  #next = 0;
  #exchanges = 0;
  #lost = 0;
  #failure: unknown;
  #onAck = (exchange: Exchange): void => this.#begin(exchange);

  /** Every answer is checked against `expected`; without that, against the machine's first ACK. */
  constructor(
    guest: Guest,
    machines: number,
    private readonly expected?: Uint32Array,
  ) {
    this.#granted = new Uint32Array(machines);
    this.#socket = openSocketOn(guest, "eth0", {
      onFrame: (input, offset, length) => this.#receive(input, offset, length),
      onError: (error) => {
        this.#failure ??= error;
      },
    });
  }

  /** Runs for a fifth of a round, up to a second, and on until every machine has an address of its own. */
  async warmUp(roundSeconds: number): Promise<void> {
    const leastMs = Math.min(roundSeconds * 200, 1000);
    await this.#runUntil((ms) => ms > PATIENCE_MS || (ms > leastMs && !this.#granted.includes(0)));
    const distinct = new Set(this.#granted.filter(Boolean)).size;
    if (distinct < this.#granted.length) throw new Error(`${this.#granted.length} machines got ${distinct} addresses`);
  }

  /** A short round that a stall has swallowed goes on until its first exchange. */
  run(seconds: number): Promise<Work> {
    return this.#runUntil((ms) => ms >= seconds * 1000 && (this.#exchanges > 0 || ms > PATIENCE_MS));
  }

  /** Microseconds from DISCOVER to ACK, sorted, for exchanges made one at a time with a rest between them. */
  async latencies(seconds: number): Promise<number[]> {
    await sleep(SWEEP_MS);
    const times: number[] = [];
    const saturate = this.#onAck;
    const end = performance.now() + seconds * 1000;
    while (!this.#failure && performance.now() < end) {
      await sleep(LOW_LOAD_GAP_MS);
      times.push(await this.#timeOne());
    }
    this.#onAck = saturate;
    if (this.#failure) throw this.#failure;
    return times.sort((a, b) => a - b);
  }

  close(): void {
    this.#socket.close();
  }

  /** A lost exchange counts as the time that was waited for it. */
  #timeOne(): Promise<number> {
    return new Promise((resolve) => {
      const finish = () => {
        resolve((performance.now() - start) * 1000);
        clearTimeout(lost);
      };
      const lost = setTimeout(finish, SWEEP_MS * LOST_AFTER_SWEEPS);
      this.#onAck = finish;
      const start = performance.now();
      this.#begin(this.#window[0]!);
    });
  }

  async #runUntil(done: (elapsedMs: number) => boolean): Promise<Work> {
    // Lets the server finish the last run's window, which on top of a new one could overflow its buffer.
    await sleep(SWEEP_MS);
    this.#exchanges = this.#lost = 0;
    const start = performance.now();
    this.#socket.batch(() => this.#window.forEach((exchange) => this.#begin(exchange)));
    while (!this.#failure && !done(performance.now() - start)) {
      await sleep(SWEEP_MS);
      this.#replaceLost();
    }
    for (const exchange of this.#window) exchange.awaiting = undefined;
    if (this.#failure) throw this.#failure;
    return { exchanges: this.#exchanges, lost: this.#lost, seconds: (performance.now() - start) / 1000 };
  }

  #replaceLost(): void {
    for (const exchange of this.#window) {
      if (++exchange.sweeps <= LOST_AFTER_SWEEPS) continue;
      this.#lost++;
      this.#begin(exchange);
    }
  }

  #begin(exchange: Exchange): void {
    exchange.xid = (exchange.xid + WINDOW) >>> 0;
    exchange.machine = this.#next;
    exchange.awaiting = "OFFER";
    exchange.sweeps = 0;
    this.#next = (this.#next + 1) % this.#granted.length;
    const { discover } = templateOf(exchange);
    this.#write(discover, exchange);
    this.#socket.send(discover.length);
  }

  #receive(input: Buffer, offset: number, length: number): void {
    if (this.#reply.read(input, offset, length)) return;
    const { xid, type, serverId, yiaddr: address } = this.#reply;
    const exchange = this.#window[xid % WINDOW]!;
    if (exchange.xid !== xid || type !== exchange.awaiting) return;

    const { machine } = exchange;
    const due = (this.expected ?? this.#granted)[machine];
    if (due && address !== due) {
      throw new Error(`${macOf(machine)} was given ${formatAddress(address)}, not ${formatAddress(due)}`);
    }
    if (exchange.awaiting === "OFFER") {
      exchange.awaiting = "ACK";
      const { request, requestedAt, serverIdAt } = templateOf(exchange);
      const { output, slot } = this.#socket;
      this.#write(request, exchange);
      output.writeUInt32BE(address, slot + requestedAt);
      output.writeUInt32BE(serverId, slot + serverIdAt);
      this.#socket.send(request.length);
    } else {
      this.#granted[machine] = address;
      this.#exchanges++;
      this.#onAck(exchange);
    }
  }

  #write(template: Buffer, { xid, machine }: Exchange): void {
    const { output, slot } = this.#socket;
    output.set(template, slot);
    output.writeUInt16BE(0, slot + UDP_CHECKSUM_AT); // none
    output.writeUInt32BE(xid, slot + HEADERS + FIELD.xid);
    output.writeUIntBE(macTailOf(machine), slot + SOURCE_MAC_AT + 3, 3);
    output.writeUIntBE(macTailOf(machine), slot + HEADERS + FIELD.chaddr + 3, 3);
  }
}
