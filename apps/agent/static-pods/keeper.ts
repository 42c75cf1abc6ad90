import { basename } from "node:path";
import type { Logger } from "pino";
import { messageOf } from "#kube/errors";
import { WorkQueue } from "#kube/queue";
import { sameJson } from "#kube/same";
import type { Order, Report } from "#rollout/static-kinds";
import type { OwnState } from "../own-state.js";
import type { StateFolder } from "../state-folder.js";
import { ManifestFolder } from "./manifest-folder.js";
import { obey, type PodRecord, parseRecord, reportOf, rolledBack, wantedBy } from "./record.js";

const RECORDS = "static-pods";
/** How soon a manifest that was edited or deleted by hand is put back. */
const REPAIR_MS = 60_000;
const RETRY_MS = 5000;

interface Setup {
  own: OwnState;
  folder: StateFolder;
  log: Logger;
  signal: AbortSignal;
}

/** Without a folder the agent touches no manifest, whatever its NodeState says. */
export function keepStaticPods(path: string | undefined, setup: Setup): void {
  if (path === undefined) setup.own.report({ staticPods: undefined });
  else new Keeper(new ManifestFolder(path), setup).start();
}

class Keeper {
  private readonly records = new Map<string, PodRecord>();
  /** For each trial, since when the agent has been in touch, or out of it, without a break. */
  private readonly stretches = new Map<string, { attempt: string; inTouch: boolean; since: number }>();
  private readonly queue: WorkQueue;
  private adopted = false;

  constructor(
    private readonly manifests: ManifestFolder,
    private readonly setup: Setup,
  ) {
    this.queue = new WorkQueue(() => this.pass(), { workers: 1, signal: setup.signal });
  }

  start(): void {
    const { folder, own } = this.setup;
    for (const file of folder.list(RECORDS)) {
      const record = folder.load(file, parseRecord);
      if (record) this.records.set(basename(file, ".json"), record);
    }
    own.onChange(() => this.queue.add(RECORDS));
    this.queue.add(RECORDS);
  }

  private async pass() {
    const { own } = this.setup;
    await this.adopt();
    const orders = new Map(own.spec?.staticPods?.map((order) => [order.name, order]));
    const reports: Report[] = [];
    for (const name of [...new Set([...this.records.keys(), ...orders.keys()])].sort()) {
      const report = await this.settle(name, orders.get(name));
      if (report) reports.push(report);
    }
    own.report({ staticPods: reports });
    if (reports.length === 0) return undefined;
    return { requeueAfterMs: reports.some(({ problem }) => problem) ? RETRY_MS : REPAIR_MS };
  }

  /** Manifests can outlive the state folder. */
  private async adopt(): Promise<void> {
    if (this.adopted) return;
    try {
      for (const [name, good] of await this.manifests.own())
        if (!this.records.has(name)) await this.save(name, { good });
    } catch (error) {
      this.setup.log.warn({ cause: messageOf(error) }, "cannot read --static-pod-dir");
    }
    this.adopted = true;
  }

  private async settle(name: string, order: Order | undefined): Promise<Report | undefined> {
    const { folder } = this.setup;
    let record = obey(this.records.get(name) ?? {}, order);
    const expired = this.expiry(name, record);
    if (expired === "cutOff") record = rolledBack(record, "the node was out of touch for cutOffSeconds");
    const isNew = record.trial !== undefined && record.trial.attempt !== this.records.get(name)?.trial?.attempt;
    await this.save(name, record);

    let problem =
      isNew && folder.unsaved > 0 ? "the agent cannot save a backup in --state-dir" : await this.write(name, record);
    if (problem && record.trial) {
      record = rolledBack(record, problem);
      await this.save(name, record);
      problem = await this.write(name, record);
    }
    const removed = order?.remove ?? false;
    if (!problem && !wantedBy(record) && !record.failed) {
      if (this.records.delete(name)) folder.remove(`${RECORDS}/${name}.json`);
      if (!removed) return undefined;
    }
    return reportOf(name, record, { removed, overdue: expired === "overdue", problem });
  }

  /** Gives the problem, if any. A trial waits until it is on record: it might take the node's uplink with it. */
  private async write(name: string, record: PodRecord): Promise<string | undefined> {
    const reported = this.setup.own.written?.staticPods?.find((report) => report.name === name);
    if (record.trial && record.trial.attempt !== reported?.attempt) return undefined;
    return this.manifests.keep(name, wantedBy(record)?.manifest).then(() => undefined, messageOf);
  }

  /** Time runs afresh after each break in contact, so that the pod's status can arrive before it is judged. */
  private expiry(name: string, { trial }: PodRecord): "overdue" | "cutOff" | undefined {
    if (!trial) return void this.stretches.delete(name);
    const inTouch = this.setup.own.isWatched;
    const last = this.stretches.get(name);
    const since = last?.attempt === trial.attempt && last.inTouch === inTouch ? last.since : performance.now();
    this.stretches.set(name, { attempt: trial.attempt, inTouch, since });
    const seconds = inTouch ? trial.timeoutSeconds : trial.cutOffSeconds;
    if (seconds === undefined) return undefined;
    const leftMs = since + seconds * 1000 - performance.now();
    if (leftMs <= 0) return inTouch ? "overdue" : "cutOff";
    this.queue.addAfter(RECORDS, leftMs);
    return undefined;
  }

  private async save(name: string, record: PodRecord): Promise<void> {
    const { folder, log } = this.setup;
    if (sameJson(record, this.records.get(name) ?? {})) return;
    const { good, trial, failed } = record;
    log.info({ set: name, installed: good?.attempt, trying: trial?.attempt, failed }, "static pod changed");
    this.records.set(name, record);
    folder.save(`${RECORDS}/${name}.json`, () => record);
    await folder.flushed();
  }
}
