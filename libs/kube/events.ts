import { createHash, randomBytes } from "node:crypto";
import type { Logger } from "pino";
import type { Client } from "./client.js";
import { isConflict, messageOf } from "./errors.js";
import { Event } from "./kinds.js";
import { type Kind, type Metadata, keyOf } from "./object.js";

const BURST = 100;
const PER_SECOND = 5;
const MAX_REMEMBERED = 20_000;

/**
 * Warning Events. Call it when a failure begins, not while it lasts. Events are a courtesy beside the
 * conditions, so past the rate limit, or on an error, they are dropped.
 */
export class Events {
  private readonly said = new Set<string>();
  private tokens = BURST;
  private refilledAt = Date.now();

  constructor(
    private readonly client: Client,
    private readonly component: string,
    private readonly log: Logger,
  ) {}

  warn(kind: Kind, object: Metadata, reason: string, message: string): void {
    if (!this.takeToken()) return;
    this.log.warn({ kind: kind.kind, object: keyOf(object), reason }, message);
    this.create(kind, object, reason, message, randomBytes(8).toString("hex")).catch((error) =>
      this.log.debug({ cause: messageOf(error) }, "Event dropped"),
    );
  }

  /**
   * For an object on which berth has no condition, so that the Event is all there is. It is never dropped, and its
   * name follows from the object and the reason, so that a restart does not repeat it.
   */
  async warnOnce(kind: Kind, object: Metadata, reason: string, message: string): Promise<void> {
    const id = createHash("sha256").update(`${object.uid} ${reason}`).digest("hex").slice(0, 16);
    if (this.said.has(id)) return;
    try {
      await this.create(kind, object, reason, message, id);
      this.log.warn({ kind: kind.kind, object: keyOf(object), reason }, message);
    } catch (error) {
      if (!isConflict(error)) throw error;
    }
    if (this.said.size >= MAX_REMEMBERED) this.said.clear();
    this.said.add(id);
  }

  private create(
    { apiVersion, kind }: Kind,
    { name, namespace, uid }: Metadata,
    reason: string,
    message: string,
    id: string,
  ) {
    const now = new Date().toISOString();
    return this.client.create(Event, {
      metadata: { name: `${name.slice(0, 200).replace(/[.-]+$/, "")}.${id}`, namespace: namespace ?? "default" },
      involvedObject: { apiVersion, kind, name, namespace, uid },
      type: "Warning",
      reason,
      message: message.slice(0, 1024),
      source: { component: this.component },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    });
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
