import { NodeState } from "#api/kinds";
import { messageOf } from "#kube/errors";
import { Informer } from "#kube/informer";
import { WorkQueue } from "#kube/queue";
import { sameJson } from "#kube/same";
import type { Daemon } from "#runtime/daemon";

type Status = NonNullable<NodeState["status"]>;

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** The merge patch that turns `before` into `value`: it must name each key that is to go. */
function replacing(before: unknown, value: unknown): unknown {
  if (!isRecord(before) || !isRecord(value)) return value ?? null;
  return Object.fromEntries(
    Object.keys({ ...before, ...value }).map((key) => [key, replacing(before[key], value[key])]),
  );
}

/** This node's NodeState. Each duty reads its orders here and reports its own fields of the status. */
export class OwnState {
  readonly informer: Informer<NodeState>;
  private readonly listeners: (() => void)[] = [];
  private readonly writes: WorkQueue;
  private status: Status = {};
  private failing = false;
  private reachable = true;
  private missing = false;

  constructor(
    private readonly daemon: Daemon,
    private readonly node: string,
    private readonly signal: AbortSignal,
  ) {
    const { client, log } = daemon;
    const fieldSelector = `metadata.name=${node}`;
    this.informer = new Informer(client, NodeState, { log, fieldSelector, onHealth: () => this.changed() });
    // A relist shows a NodeState that was made again as gone for a moment, which must not take the ports down.
    this.informer.onChange(() => queueMicrotask(() => this.changed()));
    this.writes = new WorkQueue(() => this.write(), { workers: 1, signal, onDone: (_, error) => this.wrote(error) });
  }

  /** Undefined until the API server has been heard. A node without a NodeState has nothing to do. */
  get spec(): NodeState["spec"] | undefined {
    return this.informer.hasSynced ? (this.informer.get(this.node)?.spec ?? {}) : undefined;
  }

  /** The status as the API server has it, which after a restart is the last run's. */
  get written(): Status | undefined {
    return this.informer.get(this.node)?.status;
  }

  get isWatched(): boolean {
    return this.reachable && this.informer.health.state === "watching";
  }

  /** A request that goes unanswered shows a partition well before a quiet watch times out. */
  setReachable(reachable: boolean): void {
    if (reachable === this.reachable) return;
    this.reachable = reachable;
    this.changed();
  }

  /** Calls `listener` after the object or the health of its watch has changed. */
  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** Writes these fields if they differ from what the API server has. An undefined one is removed. */
  report(fields: Status): void {
    this.status = { ...this.status, ...fields };
    this.writes.add(this.node);
  }

  run(): Promise<void> {
    return this.informer.run(this.signal);
  }

  private noteAbsence(): void {
    const missing = this.informer.hasSynced && !this.informer.get(this.node);
    if (missing && !this.missing) {
      const causes = "the controller is not running, or --node-name is not this Node's name";
      this.daemon.log.info({ node: this.node }, `there is no NodeState of this name, so nothing is served: ${causes}`);
    }
    this.missing = missing;
  }

  private changed(): void {
    this.noteAbsence();
    for (const listener of this.listeners) listener();
    this.writes.add(this.node);
  }

  private async write(): Promise<void> {
    const object = this.informer.get(this.node);
    if (!object || !this.isWatched) return;
    const stale = Object.entries(this.status).filter(
      ([field, value]) => !sameJson(value, object.status?.[field as keyof Status]),
    );
    if (stale.length === 0) return;
    const status = Object.fromEntries(
      stale.map(([field, value]) => [field, replacing(object.status?.[field as keyof Status], value)]),
    );
    await this.daemon.client.patch(NodeState, { name: this.node }, { status }, { subresource: "status" });
  }

  private wrote(error: unknown): void {
    if (error && !this.failing) this.daemon.log.warn({ cause: messageOf(error) }, "cannot write the status; retrying");
    this.failing = error !== undefined;
  }
}
