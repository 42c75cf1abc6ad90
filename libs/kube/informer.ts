import type { Logger } from "pino";
import { backoffMs, pause } from "./backoff.js";
import type { Client, Scope } from "./client.js";
import { ApiError, hasCode, isNotFound, messageOf } from "./errors.js";
import { type Kind, type KubeObject, keyOf } from "./object.js";

/** `now` is undefined for a deletion, `before` for a creation. */
export type Listener<T> = (key: string, now: T | undefined, before: T | undefined) => void;

export type InformerHealth =
  | { state: "starting" }
  | { state: "watching" }
  /** The server does not serve the kind: its CRD is not installed. */
  | { state: "absent" }
  | { state: "broken"; cause: string };

export interface InformerOptions extends Scope {
  log: Logger;
  /** How long one watch lasts. With `graceMs`, this bounds how long a dead connection goes unnoticed. */
  watchSeconds?: number;
  graceMs?: number;
  onHealth?: (health: InformerHealth) => void;
}

const MAX_RETRY_MS = 5000;

/** A cache of one kind that follows the API server, and recovers from any break on its own. */
export class Informer<T extends KubeObject> {
  health: InformerHealth = { state: "starting" };
  /** In the version that the server has, which is the one to write with. */
  kind: Kind<T>;
  /** Resolves once the cache has been filled for the first time. */
  readonly synced: Promise<void>;
  hasSynced = false;
  private readonly objects = new Map<string, T>();
  private readonly listeners = new Set<Listener<T>>();
  private resourceVersion?: string;
  private markSynced = () => {};

  constructor(
    private readonly client: Client,
    private readonly newest: Kind<T>,
    private readonly options: InformerOptions,
  ) {
    this.kind = newest;
    this.synced = new Promise((resolve) => {
      this.markSynced = resolve;
    });
  }

  get(key: string): T | undefined {
    return this.objects.get(key);
  }

  get size(): number {
    return this.objects.size;
  }

  values(): IterableIterator<T> {
    return this.objects.values();
  }

  /** Calls `listener` for each object already cached, then for every change until the signal aborts. */
  onChange(listener: Listener<T>, signal?: AbortSignal): void {
    this.listeners.add(listener);
    signal?.addEventListener("abort", () => this.listeners.delete(listener));
    for (const [key, object] of this.objects) this.tell(listener, key, object, undefined);
  }

  /** Runs until the signal aborts. Never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      const began = Date.now();
      try {
        this.resourceVersion ??= await this.listAnyVersion(signal);
        await this.watch(this.resourceVersion, signal);
      } catch (error) {
        if (signal.aborted) return;
        if (needsRelist(error)) this.resourceVersion = undefined;
        this.setHealth(isNotFound(error) ? { state: "absent" } : { state: "broken", cause: messageOf(error) });
      }
      // A server that ends every watch at once must not be hammered either.
      failures = Date.now() - began < 1000 ? failures + 1 : 0;
      if (failures > 0) await pause(backoffMs(failures, 100, MAX_RETRY_MS), signal);
    }
  }

  private async listAnyVersion(signal: AbortSignal): Promise<string> {
    const { apiVersion: newest, olderVersions = [] } = this.newest;
    for (const apiVersion of [newest, ...olderVersions]) {
      this.kind = { ...this.newest, apiVersion };
      try {
        return await this.list(signal);
      } catch (error) {
        if (!isNotFound(error)) throw error;
      }
    }
    throw new ApiError(404, `${this.kind.plural} are not served`);
  }

  private async list(signal: AbortSignal): Promise<string> {
    const listed = new Map<string, T>();
    let resourceVersion = "";
    for await (const page of this.client.pages(this.kind, this.scope, { signal })) {
      for (const item of page.items) listed.set(keyOf(item.metadata), this.trim(item));
      resourceVersion = page.metadata.resourceVersion;
    }
    for (const key of this.objects.keys()) if (!listed.has(key)) this.set(key, undefined);
    for (const [key, object] of listed) this.set(key, object);
    this.hasSynced = true;
    this.markSynced();
    return resourceVersion;
  }

  private async watch(resourceVersion: string, signal: AbortSignal): Promise<void> {
    const { watchSeconds = 55, graceMs = 5000 } = this.options;
    const events = await this.client.watch(this.kind, this.scope, {
      resourceVersion,
      seconds: watchSeconds,
      graceMs,
      signal,
    });
    this.setHealth({ state: "watching" });
    for await (const { type, object } of events) {
      if (type !== "BOOKMARK") this.set(keyOf(object.metadata), type === "DELETED" ? undefined : this.trim(object));
      this.resourceVersion = object.metadata.resourceVersion;
    }
  }

  private set(key: string, now: T | undefined): void {
    let before = this.objects.get(key);
    if (now && before && now.metadata.uid !== before.metadata.uid) {
      // Deleted and made again while we were not watching.
      this.set(key, undefined);
      before = undefined;
    }
    if (now?.metadata.resourceVersion === before?.metadata.resourceVersion) return;
    if (now) this.objects.set(key, now);
    else this.objects.delete(key);
    for (const listener of this.listeners) this.tell(listener, key, now, before);
  }

  private tell(listener: Listener<T>, key: string, now: T | undefined, before: T | undefined): void {
    try {
      listener(key, now, before);
    } catch (err) {
      // One odd object must not stop the cache for all the others.
      this.options.log.error({ err, kind: this.kind.kind, key }, "could not handle a change");
    }
  }

  private trim(object: T): T {
    if (this.kind.trim) return this.kind.trim(object);
    const { managedFields: _, ...metadata } = object.metadata;
    return { ...object, metadata };
  }

  private get scope(): Scope {
    const { namespace, labelSelector, fieldSelector } = this.options;
    return { namespace, labelSelector, fieldSelector };
  }

  private setHealth(health: InformerHealth): void {
    const was = this.health.state;
    this.health = health;
    if (health.state === was) return;
    const { log, onHealth } = this.options;
    const { kind } = this.kind;
    if (health.state === "broken") log.warn({ kind, cause: health.cause }, "watch broken; retrying");
    else if (health.state === "absent") log.info({ kind }, "waiting for a CRD");
    else if (was !== "starting") log.info({ kind }, "watching");
    onHealth?.(health);
  }
}

/** Our version is compacted, its CRD is gone, or it is newer than a restored etcd has. */
function needsRelist(error: unknown): boolean {
  return (
    hasCode(error, 410) ||
    isNotFound(error) ||
    (error instanceof ApiError && /too large resource version/i.test(error.message))
  );
}
