import type { Logger } from "pino";
import { backoffMs, pause } from "#kube/backoff";
import type { Client, Endpoint, Scope } from "#kube/client";
import type { Connection } from "#kube/connection";
import { ApiError, messageOf } from "#kube/errors";
import { Informer, type InformerOptions } from "#kube/informer";
import type { Kind, KubeObject } from "#kube/object";

const TIMEOUT_MS = 5000;
const REREAD_MS = 60_000;
const FORBIDDEN_REREAD_MS = 1000;
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 10_000;

/** The cluster cannot be used for now. The message says why, and is fit for a condition or an Event. */
export class Unreachable extends Error {}

export interface RemoteOptions {
  /** The cluster as messages call it. */
  name: string;
  /** Gives the connection to use now: the same one as before, unless the credentials have changed. */
  connect(this: void): Promise<Connection>;
  /** The home cluster's client. This one takes over its name, its signal and its guard on writes. */
  home: Client;
  log: Logger;
  /** How long callers wait to hear whether the cluster answers, before they go on to other work. */
  patienceMs: number;
  /** Called when an outage begins, and when its cause changes. */
  onDown?(message: string): void;
}

/**
 * Another cluster's API server. Once a request goes unanswered, all others fail at once until a check succeeds. Checks
 * run beside the callers and not in them, so a dead cluster holds no worker, and they stop when nobody asks.
 */
export class RemoteCluster implements Endpoint {
  readonly client: Client;
  private readonly lifetime = new AbortController();
  private connection?: Connection;
  private isUp = false;
  private cause = "it has not answered yet";
  private failures = 0;
  private checkAt = 0;
  private checking?: Promise<void>;

  constructor(private readonly options: RemoteOptions) {
    const onUnanswered = (error: unknown) => this.doubt(messageOf(error));
    const onResponse = (_method: string, code: number) => {
      // The credentials may have been replaced, and the old ones stripped of their rights.
      if (code === 403) this.checkWithin(FORBIDDEN_REREAD_MS);
    };
    this.client = options.home.with({ timeoutMs: TIMEOUT_MS, onResponse, onUnanswered }, this);
  }

  /** A cache of one kind, kept until the signal aborts or this cluster is closed. */
  watch<T extends KubeObject>(
    kind: Kind<T>,
    signal: AbortSignal,
    options: Scope & Pick<InformerOptions, "onHealth"> = {},
  ): Informer<T> {
    const informer = new Informer(this.client, kind, { ...options, log: this.options.log });
    const stop = new AbortController();
    // AbortSignal.any leaks for as long as the longer-lived signal lasts.
    for (const end of [signal, this.lifetime.signal]) {
      if (end.aborted) stop.abort();
      end.addEventListener("abort", () => stop.abort(), { signal: stop.signal });
    }
    void informer.run(stop.signal);
    return informer;
  }

  get server(): URL {
    return this.established().server;
  }

  get namespace(): string {
    return this.established().namespace;
  }

  async authorize(): ReturnType<Connection["authorize"]> {
    if (performance.now() >= this.checkAt && !this.lifetime.signal.aborted) {
      this.checkAt = Infinity;
      this.checking = Promise.race([this.check(), pause(this.options.patienceMs, this.lifetime.signal)]);
    }
    if (!this.isUp && this.failures === 0) await this.checking;
    if (!this.isUp) throw this.unreachable();
    return this.established().authorize();
  }

  forgetToken(): void {
    this.doubt("it refuses the credentials");
  }

  async close(): Promise<void> {
    this.doubt("the connection is closed");
    this.lifetime.abort();
    await this.connection?.close();
  }

  private established(): Connection {
    if (!this.connection) throw this.unreachable();
    return this.connection;
  }

  private unreachable(): Unreachable {
    return new Unreachable(`cannot use ${this.options.name}: ${this.cause}`);
  }

  private doubt(cause: string): void {
    if (!this.isUp) return;
    this.isUp = false;
    this.cause = cause;
    this.checkWithin(0);
  }

  private checkWithin(ms: number): void {
    const isChecking = this.checkAt === Infinity;
    if (!isChecking) this.checkAt = Math.min(this.checkAt, performance.now() + ms);
  }

  private async check(): Promise<void> {
    const { connect, home, log } = this.options;
    const { signal } = this.lifetime;
    try {
      const before = this.connection;
      this.connection = await connect();
      if (before !== this.connection) void before?.close();
      signal.throwIfAborted();
      await home
        .with({ timeoutMs: TIMEOUT_MS, onResponse: undefined }, this.connection)
        .request("GET", "/api")
        .catch(withoutTheAnswer);
      signal.throwIfAborted();
      if (this.failures > 0) log.info("the cluster answers");
      this.isUp = true;
      this.failures = 0;
      this.checkAt = performance.now() + REREAD_MS;
    } catch (error) {
      if (signal.aborted) return;
      this.isUp = false;
      const isNews = this.failures === 0 || this.cause !== messageOf(error);
      this.cause = messageOf(error);
      if (isNews) this.options.onDown?.(this.unreachable().message);
      this.checkAt = performance.now() + backoffMs(++this.failures, FIRST_RETRY_MS, MAX_RETRY_MS);
    }
  }
}

/** The address may be any server's, so its answer must not reach whoever chose the address. */
function withoutTheAnswer(error: unknown): never {
  if (error instanceof SyntaxError) throw new Error("its server is not a Kubernetes API server");
  if (error instanceof ApiError && error.code !== 401) throw new Error(`its server answers with status ${error.code}`);
  throw error;
}
