import { randomBytes } from "node:crypto";
import type { Logger } from "pino";
import type { Client } from "./client.js";
import { messageOf } from "./errors.js";
import { Event } from "./kinds.js";
import { type Kind, type Metadata, keyOf } from "./object.js";

const BURST = 100;
const PER_SECOND = 5;

/**
 * Warning Events. Call it when a failure begins, not while it lasts. Events are a courtesy beside the
 * conditions, so past the rate limit, or on an error, they are dropped.
 */
export class Events {
  private tokens = BURST;
  private refilledAt = Date.now();

  constructor(
    private readonly client: Client,
    private readonly component: string,
    private readonly log: Logger,
  ) {}

  warn({ apiVersion, kind }: Kind, { name, namespace, uid }: Metadata, reason: string, message: string): void {
    if (!this.takeToken()) return;
    this.log.warn({ kind, object: keyOf({ name, namespace }), reason }, message);
    const now = new Date().toISOString();
    const event: Event = {
      metadata: {
        name: `${name.slice(0, 200).replace(/[.-]+$/, "")}.${randomBytes(8).toString("hex")}`,
        namespace: namespace ?? "default",
      },
      involvedObject: { apiVersion, kind, name, namespace, uid },
      type: "Warning",
      reason,
      message: message.slice(0, 1024),
      source: { component: this.component },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    this.client.create(Event, event).catch((error) => this.log.debug({ cause: messageOf(error) }, "Event dropped"));
  }

  private takeToken(): boolean {
    const now = Date.now();
    this.tokens = Math.min(BURST, this.tokens + ((now - this.refilledAt) / 1000) * PER_SECOND);
    this.refilledAt = now;
    if (this.tokens < 1) return false;
    this.tokens--;
    return true;
  }
}
