import type { Logger } from "pino";
import { pause } from "./backoff.js";
import type { Client } from "./client.js";
import { isConflict, messageOf } from "./errors.js";
import { Lease, microTime } from "./kinds.js";
import type { Ref } from "./object.js";

export interface ElectionOptions {
  lease: Ref;
  identity: string;
  log: Logger;
  /** How long a silent leader keeps the Lease. It stops writing at two thirds of this. */
  durationMs?: number;
}

/** Leader election on a Lease. Only this process's own clock is trusted, never the times in the Lease. */
export class Election {
  /** Why the Lease could not be read or written, while that lasts. */
  trouble?: string;
  private readonly durationMs: number;
  private held?: Lease;
  private validUntil = 0;
  private seen = { version: "", at: 0 };

  constructor(
    private readonly client: Client,
    private readonly options: ElectionOptions,
  ) {
    this.durationMs = options.durationMs ?? 15_000;
  }

  /** Checked against the clock, so it is false at once in a process that was frozen and wakes late. */
  get leading(): boolean {
    return performance.now() < this.validUntil;
  }

  /** Resolves on becoming the leader, or when the signal aborts. */
  async win(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && !(await this.attempt(signal))) await pause(this.durationMs / 30, signal);
  }

  /** Renews the Lease. Resolves when leadership is lost, or when the signal aborts. */
  async hold(signal: AbortSignal): Promise<void> {
    while (this.leading && !signal.aborted) {
      await pause(this.durationMs / 7, signal);
      // Not aborted: a renewal that landed after `resign` had read the Lease would spoil the hand-over.
      if (this.leading && !signal.aborted) await this.attempt();
    }
  }

  /** Lets the next candidate take over without waiting for the Lease to run out. */
  async resign(): Promise<void> {
    if (!this.leading) return;
    this.validUntil = 0;
    const call = { timeoutMs: 1000 };
    try {
      const lease = await this.client.get(Lease, this.options.lease, call);
      if (lease?.spec?.holderIdentity !== this.options.identity) return;
      await this.client.replace(Lease, { ...lease, spec: { ...lease.spec, holderIdentity: "" } }, call);
    } catch (error) {
      this.options.log.warn({ cause: messageOf(error) }, "could not hand over the leader Lease");
    }
  }

  private async attempt(signal?: AbortSignal): Promise<boolean> {
    const began = performance.now();
    const call = { timeoutMs: this.durationMs / 5, signal };
    try {
      const lease = (this.leading && this.held) || (await this.client.get(Lease, this.options.lease, call));
      if (lease && this.belongsToAnother(lease)) {
        this.trouble = undefined;
        this.validUntil = 0;
        return false;
      }
      const next = { metadata: lease?.metadata ?? this.options.lease, spec: this.renewed(lease?.spec) };
      this.held = await (lease ? this.client.replace(Lease, next, call) : this.client.create(Lease, next, call));
      this.validUntil = began + (this.durationMs * 2) / 3;
      this.trouble = undefined;
      return true;
    } catch (error) {
      this.held = undefined;
      if (isConflict(error) || signal?.aborted) return false;
      if (!this.trouble) this.options.log.warn({ cause: messageOf(error) }, "could not use the leader Lease");
      this.trouble = messageOf(error);
      return false;
    }
  }

  private belongsToAnother({ metadata, spec }: Lease): boolean {
    const version = metadata.resourceVersion ?? "";
    if (version !== this.seen.version) this.seen = { version, at: performance.now() };
    if (!spec?.holderIdentity || spec.holderIdentity === this.options.identity) return false;
    return performance.now() - this.seen.at < (spec.leaseDurationSeconds ?? 0) * 1000;
  }

  private renewed(spec: Lease["spec"]): Lease["spec"] {
    const now = microTime(Date.now());
    const { identity } = this.options;
    if (spec?.holderIdentity === identity) return { ...spec, renewTime: now };
    return {
      holderIdentity: identity,
      leaseDurationSeconds: Math.ceil(this.durationMs / 1000),
      acquireTime: now,
      renewTime: now,
      leaseTransitions: spec ? (spec.leaseTransitions ?? 0) + 1 : 0,
    };
  }
}
