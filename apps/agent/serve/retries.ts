import type { Mac } from "#dhcp/mac";
import { Recent } from "./recent.js";

/** Clients back off to 64 s, and add a little at random. */
const MAX_GAP_MS = 70_000;
/** A client's timer of one second, as seen from here, can be a little short. */
const TOLERANCE = 0.95;
const MAX_WAIT_MS = 500;

/** Tells a stand-by when a machine is asking again, which means that no speaker answered. */
export class Retries {
  private readonly asked: Recent<Mac, { question: number; first: number; last: number }>;

  constructor(
    private readonly minGapMs: number,
    capacity: number,
  ) {
    this.asked = new Recent(capacity);
  }

  /** Notes the question, and says whether it is a retry. */
  hear(mac: Mac, question: number, now: number): boolean {
    const before = this.asked.get(mac);
    const first = before?.question === question && now - before.last <= MAX_GAP_MS ? before.first : now;
    this.asked.set(mac, { question, first, last: now });
    return now - first >= this.minGapMs * TOLERANCE;
  }

  forget(mac: Mac): void {
    this.asked.delete(mac);
  }
}

/** How long the stand-by with this port waits before it answers this client. The first to speak silences the rest. */
export function standbyDelayMs(port: Mac, client: Mac): number {
  const hash = mix(mix(mix(port | 0) ^ client) ^ (client / 2 ** 32));
  return Math.floor(((hash >>> 0) / 2 ** 32) * MAX_WAIT_MS);
}

function mix(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}
