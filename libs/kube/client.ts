import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Dispatcher } from "undici";
import type { Connection } from "./connection.js";
import { ApiError, isNotFound, unanswered } from "./errors.js";
import type { Kind, KubeObject, Ref } from "./object.js";

export interface Scope {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string; remainingItemCount?: number };
}

export interface WatchEvent<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: T;
}

export interface CallOptions {
  subresource?: "status" | "approval";
  /** Whose fields these are, for server-side apply. */
  manager?: string;
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface ClientOptions {
  /** The user agent and the default field manager. */
  name: string;
  timeoutMs?: number;
  /** Aborts every request that has no signal of its own. */
  signal?: AbortSignal;
  /** Runs before every write, and throws to stop it. */
  beforeWrite?(): void;
  onResponse?(method: string, code: number): void;
  onUnanswered?(error: unknown): void;
}

/** What a client needs of a connection. */
export type Endpoint = Pick<Connection, "server" | "namespace" | "authorize" | "forgetToken" | "close">;

interface Call extends CallOptions {
  query?: Record<string, string | number | boolean | undefined>;
  body?: object;
  contentType?: string;
  /** Status 429 is an answer, and not a request to slow down. */
  mayBeRefused?: boolean;
}

const PAGE_SIZE = 500;
const DEFAULT_TIMEOUT_MS = 15_000;
const MAX_THROTTLED_TRIES = 5;

function pathOf(kind: Kind, { namespace, name }: Partial<Ref>, subresource?: string): string {
  const scope = kind.namespaced && namespace ? ["namespaces", namespace] : [];
  const rest = [...scope, kind.plural, name, subresource].filter((part) => part !== undefined).map(encodeURIComponent);
  return `/${kind.apiVersion.includes("/") ? "apis" : "api"}/${kind.apiVersion}/${rest.join("/")}`;
}

const typed = ({ apiVersion, kind }: Kind, object: object) => ({ ...object, apiVersion, kind });

async function failure({ statusCode, headers, body }: Dispatcher.ResponseData): Promise<ApiError> {
  const text = await body.text();
  if (statusCode === 401)
    return new ApiError(401, "Unauthorized: the token or client certificate is wrong or has expired");
  if (!String(headers["content-type"]).includes("json"))
    return new ApiError(statusCode, `${statusCode}: ${text.trim().slice(0, 200)}`);
  const { message, details } = JSON.parse(text) as { message: string; details?: { causes?: { message?: string }[] } };
  return new ApiError(
    statusCode,
    message,
    details?.causes?.flatMap((cause) => cause.message ?? []),
  );
}

/** Typed requests to one API server. A write that carries a resourceVersion is a compare-and-swap. */
export class Client {
  constructor(
    readonly connection: Endpoint,
    private readonly options: ClientOptions,
  ) {}

  /** A client like this one, under other options or for another server. */
  with(options: Partial<ClientOptions>, connection = this.connection): Client {
    return new Client(connection, { ...this.options, ...options });
  }

  /** A live read. Undefined if there is no such object. */
  async get<T extends KubeObject>(kind: Kind<T>, ref: Ref, options?: CallOptions): Promise<T | undefined> {
    try {
      return await this.request<T>("GET", pathOf(kind, ref), options);
    } catch (error) {
      if (isNotFound(error)) return undefined;
      throw error;
    }
  }

  async *pages<T extends KubeObject>(kind: Kind<T>, scope: Scope = {}, options?: CallOptions): AsyncGenerator<Page<T>> {
    const { namespace, ...selectors } = scope;
    let next: string | undefined;
    do {
      const query = { ...selectors, limit: kind.pageSize ?? PAGE_SIZE, continue: next };
      const page: Page<T> = await this.request("GET", pathOf(kind, { namespace }), { ...options, query });
      next = page.metadata.continue;
      yield page;
    } while (next);
  }

  async list<T extends KubeObject>(kind: Kind<T>, scope?: Scope, options?: CallOptions): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(kind, scope, options)) items.push(...page.items);
    return items;
  }

  create<T extends KubeObject>(kind: Kind<T>, object: T, options?: CallOptions): Promise<T> {
    const path = pathOf(kind, { namespace: object.metadata.namespace });
    return this.request("POST", path, { ...options, body: typed(kind, object) });
  }

  replace<T extends KubeObject>(kind: Kind<T>, object: T, options?: CallOptions): Promise<T> {
    return this.request("PUT", pathOf(kind, object.metadata, options?.subresource), {
      ...options,
      body: typed(kind, object),
    });
  }

  /** A JSON merge patch: `null` removes a field, and a list is replaced whole. */
  patch<T extends KubeObject>(kind: Kind<T>, ref: Ref, body: object, options?: CallOptions): Promise<T> {
    const contentType = "application/merge-patch+json";
    return this.request("PATCH", pathOf(kind, ref, options?.subresource), { ...options, body, contentType });
  }

  /** Server-side apply: the manager's fields become exactly those given. */
  apply<T extends KubeObject>(kind: Kind<T>, object: Partial<T> & KubeObject, options?: CallOptions): Promise<T> {
    return this.request("PATCH", pathOf(kind, object.metadata, options?.subresource), {
      ...options,
      query: { fieldManager: options?.manager ?? this.options.name, force: true },
      body: typed(kind, object),
      contentType: "application/apply-patch+yaml",
    });
  }

  /** Succeeds if the object is already gone. A `uid` or `resourceVersion` in `ref` must still match. */
  async delete(
    kind: Kind,
    ref: Ref & { uid?: string; resourceVersion?: string },
    options?: CallOptions,
  ): Promise<void> {
    const preconditions = { uid: ref.uid, resourceVersion: ref.resourceVersion };
    try {
      await this.request("DELETE", pathOf(kind, ref), { ...options, body: { preconditions } });
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  /** Deletes a pod unless its disruption budget forbids it, which is status 429. Succeeds if it is already gone. */
  async evict(pods: Kind, { name, namespace, uid }: Ref & { uid?: string }): Promise<void> {
    const deleteOptions = { preconditions: { uid } };
    const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name, namespace }, deleteOptions };
    try {
      await this.request("POST", pathOf(pods, { name, namespace }, "eviction"), { body, mayBeRefused: true });
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }

  /**
   * Resolves once the server has accepted the watch. The server ends it after `seconds`, so a longer
   * silence means a dead connection, and throws.
   */
  async watch<T extends KubeObject>(
    kind: Kind<T>,
    { namespace, ...selectors }: Scope,
    from: { resourceVersion: string; seconds: number; graceMs: number; signal: AbortSignal },
  ): Promise<AsyncIterable<WatchEvent<T>>> {
    const { resourceVersion, seconds, graceMs, signal } = from;
    const query = { ...selectors, watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds: seconds };
    const { body } = await this.send(
      "GET",
      pathOf(kind, { namespace }),
      { query, signal, timeoutMs: graceMs },
      seconds * 1000 + graceMs,
    );
    return watchEvents<T>(body);
  }

  /** An answer's bytes as they come, however long the server is silent between them. */
  async stream(path: string, call: Call): Promise<Readable> {
    return (await this.send("GET", path, call, 0)).body;
  }

  async request<T>(method: Dispatcher.HttpMethod, path: string, call: Call = {}): Promise<T> {
    const { body } = await this.send(method, path, call);
    return (await body.json()) as T;
  }

  /** For a path that does not answer in JSON, such as /readyz. */
  async text(path: string): Promise<string> {
    const { body } = await this.send("GET", path, {});
    return body.text();
  }

  private async send(method: Dispatcher.HttpMethod, path: string, call: Call, silenceMs?: number) {
    const timeoutMs = call.timeoutMs ?? this.options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    const query = Object.entries(call.query ?? {}).filter(([, value]) => value !== undefined);
    const signal = call.signal ?? this.options.signal;
    for (let tries = 1; ; tries++) {
      const { dispatcher, headers } = await this.connection.authorize();
      if (method !== "GET") this.options.beforeWrite?.();
      const sent = dispatcher.request({
        method,
        origin: this.connection.server.origin,
        // A server's URL may have a path, as it does behind Rancher.
        path: this.connection.server.pathname.replace(/\/$/, "") + path,
        query: Object.fromEntries(query),
        headers: {
          ...headers,
          accept: "application/json",
          "content-type": call.contentType ?? "application/json",
          "user-agent": this.options.name,
        },
        body: call.body && JSON.stringify(call.body),
        headersTimeout: timeoutMs,
        bodyTimeout: silenceMs ?? timeoutMs,
        signal,
      });
      const response = await sent.catch((error) => {
        if (signal?.aborted) throw error;
        this.options.onUnanswered?.(error);
        throw unanswered(this.connection.server, error);
      });
      const code = response.statusCode;
      this.options.onResponse?.(method, code);
      if (code < 300) return response;

      const error = await failure(response);
      if (code === 401 && tries === 1) this.connection.forgetToken();
      else if (code === 429 && !call.mayBeRefused && tries < MAX_THROTTLED_TRIES) {
        await sleep((Number(response.headers["retry-after"]) || 1) * 1000, undefined, { signal });
      } else throw error;
    }
  }
}

async function* watchEvents<T>(body: AsyncIterable<Uint8Array>): AsyncGenerator<WatchEvent<T>> {
  const decoder = new TextDecoder();
  let partial = "";
  for await (const chunk of body) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) {
      const event = JSON.parse(line) as WatchEvent<T> | { type: "ERROR"; object: { code: number; message: string } };
      if (event.type === "ERROR") throw new ApiError(event.object.code, event.object.message);
      yield event;
    }
  }
}
