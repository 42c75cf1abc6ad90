import type { Client } from "#kube/client";
import { isConflict, messageOf } from "#kube/errors";
import { Events } from "#kube/events";
import { WorkQueue } from "#kube/queue";
import type { Caches } from "./caches.js";
import { aborted, type Daemon } from "./daemon.js";
import { type Context, type Feature, needsOf, type Service } from "./feature.js";
import { queueDepth } from "./metrics.js";
import { workersOf } from "./registry.js";

const SERVICE_WORKERS = 8;

export interface TermSetup {
  daemon: Daemon;
  features: Feature[];
  caches: Caches;
  client: Client;
  signal: AbortSignal;
  countReconcile: (labels: { queue: string; result: string }) => void;
}

/** One stretch of leadership. The features start afresh in each; only the caches outlive it. */
export class Term {
  private readonly queues = new Map<string, WorkQueue>();
  private readonly services = new Map<Service, unknown>();
  private readonly events: Events;

  constructor(private readonly setup: TermSetup) {
    this.events = new Events(setup.client, "berth-controller", setup.daemon.log);
  }

  /** For the one term that is the whole life of the process. Gives what each feature's `stand` gave. */
  stand(options: Record<string, unknown>): Map<Feature, unknown> {
    const { features } = this.setup;
    return new Map(features.map((feature) => [feature, feature.stand?.(this.contextFor(feature.name, 1), options)]));
  }

  /** Starts each feature once its kinds are cached, and resolves when the term is over and its work has ended. */
  async run(options: Record<string, unknown>, standing: Map<Feature, unknown>): Promise<void> {
    const { daemon, features, caches, signal } = this.setup;
    daemon.metrics.collect(
      queueDepth,
      (report) => this.queues.forEach(({ depth }, queue) => report(depth, { queue })),
      signal,
    );
    await Promise.all(
      features.map(async (feature) => {
        await caches.filled(needsOf(feature).watches, signal);
        if (signal.aborted) return;
        feature.start(this.contextFor(feature.name, workersOf(feature, options)), options, standing.get(feature));
        daemon.log.info({ controller: feature.name }, "controller started");
      }),
    );
    await aborted(signal);
    await Promise.all([...this.queues.values()].map((queue) => queue.drain()));
  }

  private contextFor(owner: string, workers: number): Context {
    const { daemon, features, caches, client, signal, countReconcile } = this.setup;
    const log = daemon.log.child({ controller: owner });
    return {
      log,
      client,
      signal,
      events: this.events,
      namespace: daemon.namespace,
      cache: (watch) => caches.of(watch),
      fill: (watch) => caches.fill(watch, signal),
      on: (watch, listener) => caches.of(watch).onChange(listener, signal),
      collect: (metric, read) => daemon.metrics.collect(metric, read, signal),
      dump: (read) => daemon.health.dump(owner, read),
      runs: (name) => features.some((feature) => feature.name === name),
      use: <T>(service: Service<T>) => {
        if (!this.services.has(service))
          this.services.set(service, service.start(this.contextFor(service.name, SERVICE_WORKERS)));
        return this.services.get(service) as T;
      },
      queue: (reconcile, name = owner) => {
        const onDone = (key: string, error: unknown) => {
          // A conflict only means that the cache was a moment behind.
          const result = error === undefined ? "ok" : isConflict(error) ? "conflict" : "error";
          countReconcile({ queue: name, result });
          if (result === "error" && !signal.aborted)
            log.warn({ key, cause: messageOf(error) }, "reconcile failed; will retry");
        };
        const queue = new WorkQueue(reconcile, { workers, signal, onDone });
        this.queues.set(name, queue);
        return queue;
      },
    };
  }
}
