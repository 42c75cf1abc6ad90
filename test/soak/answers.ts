import { pino } from "pino";
import { IPBlock } from "#api/kinds";
import type { Reply } from "#dhcp/client";
import type { Client } from "#kube/client";
import { Informer } from "#kube/informer";
import type { Report } from "./report.js";

/** How far behind the ledger an undisturbed agent may be. */
const LAG_MS = 3000;
/** How long an agent, or this judge, may take to catch up after a fault has ended. */
const RECOVERY_MS = 15_000;

/** Judges each OFFER and ACK by the ledger's history. */
export class AnswerJudge {
  /** For each MAC and address that the ledger has ever paired, when that ended. */
  readonly #heldUntil = new Map<string, number>();
  readonly #holders = new Map<string, string>();
  /** For each port, until when its agent may be behind. */
  readonly #excusedUntil = new Map<string, number>();
  #pending: { reply: Reply; at: number; excused: boolean }[] = [];

  constructor(private readonly report: Report) {}

  async follow(client: Client, signal: AbortSignal): Promise<void> {
    const informer = new Informer(client, IPBlock, { log: pino({ level: "silent" }) });
    informer.onChange((_key, block) => {
      for (const [address, { mac, releasedAt }] of Object.entries(block?.spec.entries ?? {})) {
        if (mac) this.#record(mac, address, releasedAt);
      }
    });
    void informer.run(signal);
    await informer.synced;
  }

  /** While `fault` lasts and a little longer, these ports may answer from an older ledger. */
  async excusing(ports: string[], fault: () => Promise<unknown>): Promise<void> {
    for (const port of ports) this.#excusedUntil.set(port, Infinity);
    await fault();
    for (const port of ports) this.#excusedUntil.set(port, Date.now() + RECOVERY_MS);
  }

  hear(reply: Reply): void {
    const at = Date.now();
    this.#pending.push({ reply, at, excused: at < (this.#excusedUntil.get(reply.from.mac) ?? 0) });
    this.settle(at - RECOVERY_MS);
  }

  /** An agent can be ahead of the judge, so an answer is wrong only if it still looks so later, at `deadline`. */
  settle(deadline = Infinity): void {
    this.#pending = this.#pending.filter(({ reply: { type, mac, address, from }, at, excused }) => {
      const until = this.#heldUntil.get(`${mac} ${address}`);
      if (until !== undefined && at < until + LAG_MS) this.report.count("answers: right");
      else if (at > deadline) return true;
      else if (until !== undefined && excused) this.report.count("answers: a former address, from a disturbed agent");
      else {
        const cause = until === undefined ? "which it never held" : `released ${at - until} ms before`;
        this.report.violation(`${from.mac} sent ${mac} a ${type} of ${address}, ${cause}`);
      }
      return false;
    });
  }

  #record(mac: string, address: string, releasedAt: string | undefined): void {
    const before = this.#holders.get(address);
    if (before && before !== mac) {
      const pair = `${before} ${address}`;
      this.#heldUntil.set(pair, Math.min(this.#heldUntil.get(pair)!, Date.now()));
      this.report.count("claims: addresses that changed hands");
    }
    this.#holders.set(address, mac);
    this.#heldUntil.set(`${mac} ${address}`, releasedAt ? Date.parse(releasedAt) : Infinity);
  }
}
