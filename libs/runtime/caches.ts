import { EventEmitter, once } from "node:events";
import { GROUP } from "#api/kinds";
import type { Scope } from "#kube/client";
import { Informer } from "#kube/informer";
import { groupOf, type KubeObject } from "#kube/object";
import type { Daemon } from "./daemon.js";
import type { Watch } from "./feature.js";

const scopeOf = ({ apiVersion, plural, local, labelSelector, fieldSelector, name }: Watch) =>
  [apiVersion, plural, local, labelSelector, fieldSelector, name].join(" ");

export const selectorsOf = ({ labelSelector, fieldSelector, name }: Watch): Scope => ({
  labelSelector,
  fieldSelector: name ? `metadata.name=${name}` : fieldSelector,
});

/** One informer for each watch, however many features declare it. Watches that trim differently share none. */
export class Caches {
  private readonly informers = new Map<string, Map<Watch["trim"], Informer<KubeObject>>>();
  private readonly running = new Set<Informer<KubeObject>>();
  private readonly changes = new EventEmitter().setMaxListeners(0);

  constructor(
    private readonly daemon: Daemon,
    watches: Watch[],
  ) {
    const { client, log, namespace } = daemon;
    for (const watch of watches) {
      const byTrim = this.informers.get(scopeOf(watch)) ?? new Map();
      if (byTrim.has(watch.trim)) continue;
      const informer = new Informer(client, watch, {
        log,
        namespace: watch.local ? namespace : undefined,
        ...selectorsOf(watch),
        onHealth: () => this.changes.emit("health"),
      });
      this.informers.set(scopeOf(watch), byTrim.set(watch.trim, informer));
    }
    for (const watch of watches) if (!watch.lazy) this.start(watch);
  }

  async fill(watch: Watch, signal: AbortSignal): Promise<void> {
    this.start(watch);
    await this.filled([watch], signal);
  }

  private start(watch: Watch): void {
    const informer = this.of(watch);
    if (!this.running.has(informer)) void informer.run(this.daemon.signal);
    this.running.add(informer);
  }

  of<T extends KubeObject>(watch: Watch<T>): Informer<T> {
    const informer = this.informers.get(scopeOf(watch))?.get(watch.trim);
    if (!informer) throw new Error(`${watch.kind} is not among the declared watches`);
    return informer as unknown as Informer<T>;
  }

  /** Resolves when all are filled, or the signal aborts. An optional kind may instead be absent. */
  async filled(watches: Watch[], signal: AbortSignal): Promise<void> {
    const isFilled = (watch: Watch) =>
      !this.running.has(this.of(watch)) ||
      this.of(watch).hasSynced ||
      (watch.optional && this.of(watch).health.state === "absent");
    while (!signal.aborted && !watches.every(isFilled)) await once(this.changes, "health", { signal }).catch(() => {});
  }

  /** Kinds with the same trouble are named together. */
  problems(): string[] {
    const listing: string[] = [];
    const missing: string[] = [];
    const broken = new Map<string, string[]>();
    for (const { kind, health } of this.running) {
      if (health.state === "starting") listing.push(kind.plural);
      if (health.state === "broken") broken.set(health.cause, [...(broken.get(health.cause) ?? []), kind.plural]);
      // Other projects' CRDs are optional.
      if (health.state === "absent" && groupOf(kind) === GROUP) missing.push(`${kind.plural}.${GROUP}`);
    }
    return [
      ...[...broken].map(([cause, kinds]) => `cannot watch ${kinds.join(", ")}: ${cause}`),
      missing.length > 0 && `CRD ${missing.join(", ")} missing: apply deploy/crds or pass --create-crds`,
      listing.length > 0 && `still listing ${listing.join(", ")}`,
    ].filter((problem) => problem !== false);
  }
}
