import { EventEmitter, once } from "node:events";
import { IPBlock, NodeState, type ServedPool } from "#api/kinds";
import { formatMac } from "#dhcp/mac";
import { Message } from "#dhcp/message";
import { ReplyWriter } from "#dhcp/reply";
import { formatAddress } from "#ipam/address";
import { messageOf } from "#kube/errors";
import type { InformerHealth } from "#kube/informer";
import type { Kind } from "#kube/object";
import { sameJson } from "#kube/same";
import type { Daemon } from "#runtime/daemon";
import type { OwnState } from "../own-state.js";
import { Prober } from "../probe/prober.js";
import type { StateFolder } from "../state-folder.js";
import { toSpec } from "./block.js";
import { Counters } from "./counters.js";
import { LedgerWatch } from "./ledger-watch.js";
import * as metric from "./metrics.js";
import { bySegment } from "./pools.js";
import { Ports } from "./ports.js";
import { loadPools, savePools } from "./saved.js";
import { inScope, type Scope } from "./scope.js";
import type { Shared } from "./station.js";
import { throttle } from "./throttle.js";

export interface ServerSetup {
  daemon: Daemon;
  node: string;
  own: OwnState;
  folder: StateFolder;
  scope: Scope;
  signal: AbortSignal;
}

/** The duty of serving DHCP and ARP. It starts at once from the saved state, and follows the API server when it can. */
export class Server {
  private readonly ledger: LedgerWatch;
  private readonly ports: Ports;
  private readonly prober: Prober;
  private readonly shared: Shared;
  private readonly changes = new EventEmitter();
  /** Undefined until they have been loaded or heard. */
  private pools: ServedPool[] | undefined;

  constructor(private readonly setup: ServerSetup) {
    const { daemon, node, own, folder, scope } = setup;
    own.report({ onlyPools: scope.ippoolRef, nic: scope.nic });
    const { log } = daemon;
    this.ledger = new LedgerWatch(daemon, folder, () => this.refresh());
    this.shared = {
      table: this.ledger.table,
      counters: new Counters(),
      request: new Message(),
      writer: new ReplyWriter(),
      inTouch: false,
      leaving: false,
      onRelieved: () => this.changes.emit("change"),
      nic: scope.nic,
      onDecline: throttle((suppressed, { mac, address }, pool) => {
        const fields = { mac: formatMac(mac), address: formatAddress(address), pool: pool.name, suppressed };
        log.warn(fields, "a client declined its address; another machine may be using it");
      }),
      onUnknownMac: log.isLevelEnabled("debug")
        ? throttle((suppressed, mac) => log.debug({ mac: formatMac(mac), suppressed }, "a request from an unknown MAC"))
        : undefined,
      onError: throttle((suppressed, err) => log.error({ err, suppressed }, "error while serving")),
    };
    this.ports = new Ports(this.shared, node, log, () => this.refresh());
    this.prober = new Prober(
      own,
      () => this.ports.all,
      (error) => this.shared.onError(error),
    );

    const saved = loadPools(folder);
    if (saved) {
      log.info({ pools: saved.length, macs: this.ledger.table.size }, "starting from the saved state");
      this.serve(inScope(saved, scope));
    }
    own.onChange(() => this.takeOrders());
    this.expose();
  }

  get inTouch(): boolean {
    return this.shared.inTouch;
  }

  get isReliedOn(): boolean {
    return this.ports.all.some(({ isReliedOn }) => isReliedOn);
  }

  /** Whether another agent has been heard where this one is relied on. */
  get mayBeRelieved(): boolean {
    return this.ports.all.some(({ isReliedOn, lookout }) => isReliedOn && lookout?.company.everHeard);
  }

  /** Why the agent is not ready. A segment that this node merely lacks is the pool's trouble, and not among them. */
  problems(): string[] {
    const watch = watchProblem(NodeState, this.setup.own.informer.health) ?? watchProblem(IPBlock, this.ledger.health);
    const meanwhile = this.pools?.length ? "serving the last known state" : "serving nothing";
    const powerless = this.ports.all.find(({ refusal }) => refusal?.reason === "MissingCapability")?.refusal;
    return [...(watch ? [`out of touch and ${meanwhile}: ${watch}`] : []), ...(powerless ? [powerless.message] : [])];
  }

  /** Resolves when `condition` holds, or the signal aborts. */
  async until(condition: () => boolean, signal: AbortSignal): Promise<void> {
    while (!condition() && !signal.aborted) await once(this.changes, "change", { signal }).catch(() => {});
  }

  /** It serves on until `stop`. */
  beginLeaving(): void {
    this.shared.leaving = true;
  }

  stop(): void {
    this.ledger.stop();
    this.prober.stop();
    this.ports.stop();
  }

  private takeOrders(): void {
    const { own, folder, scope, signal } = this.setup;
    if (signal.aborted) return;
    const pools = own.spec && inScope(own.spec.pools ?? [], scope);
    if (pools && !sameJson(pools, this.pools)) {
      savePools(folder, pools);
      this.serve(pools);
    }
    this.refresh();
  }

  private serve(pools: ServedPool[]): void {
    const { log } = this.setup.daemon;
    const roles = new Map(this.pools?.map(({ name, role }) => [name, role]));
    for (const { name, role } of pools) if (roles.get(name) !== role) log.info({ pool: name, role }, "role taken");
    this.pools = pools;
    this.ledger.follow(pools.map(({ network }) => network));
    this.ports.assign(
      bySegment(pools, ({ name }, error) => log.error({ pool: name, cause: messageOf(error) }, "cannot serve a pool")),
    );
  }

  private refresh(): void {
    const { own } = this.setup;
    this.shared.inTouch = own.isWatched && this.ledger.health.state === "watching";
    const segments = this.ports.all;
    this.prober.refresh();
    for (const segment of segments) segment.announce();
    own.report({ segments: segments.length > 0 ? segments.map(({ status }) => status) : undefined });
    this.changes.emit("change");
  }

  private expose(): void {
    const { daemon, folder } = this.setup;
    const { metrics, health } = daemon;
    const { counters, writer, table } = this.shared;
    metrics.collect(metric.framesReceived, (report) => report(counters.received));
    metrics.collect(metric.framesDropped, (report) => {
      for (const segment of this.ports.all) segment.countLosses();
      for (const [reason, count] of Object.entries(counters.dropped)) report(count, { reason });
    });
    metrics.collect(metric.answers, (report) => {
      for (const [type, count] of Object.entries(counters.answered)) report(count, { type });
    });
    metrics.collect(metric.standbyAnswers, (report) => report(counters.standbyAnswers));
    metrics.collect(metric.optionsOmitted, (report) => report(writer.omitted));
    metrics.collect(metric.inTouch, (report) => report(Number(this.inTouch)));
    metrics.collect(metric.knownMacs, (report) => report(table.size));
    metrics.collect(metric.unsavedFiles, (report) => report(folder.unsaved));
    metrics.collect(metric.segmentReady, (report) => {
      for (const { status } of this.ports.all) {
        report(Number(status.ready), { interface: status.interface, vlan: String(status.vlan ?? 0) });
      }
    });
    health.dump("pools", () => this.pools ?? []);
    health.dump("blocks", () => [...table.blocks.values()].map(toSpec));
  }
}

function watchProblem({ plural }: Kind, health: InformerHealth): string | undefined {
  if (health.state === "broken") return `cannot watch ${plural}: ${health.cause}`;
  if (health.state === "absent") return `the CRD of ${plural} is not installed`;
  return health.state === "starting" ? `still listing ${plural}` : undefined;
}
