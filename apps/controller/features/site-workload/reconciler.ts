import { backoffMs } from "#kube/backoff";
import { ApiError, isConflict } from "#kube/errors";
import { MultiIndex } from "#kube/multi-index";
import { keyOf, parseKey } from "#kube/object";
import type { WorkQueue } from "#kube/queue";
import { sameJson } from "#kube/same";
import type { Context, Watch } from "#runtime/feature";
import { writeShare } from "#runtime/status";
import { SITE_LABEL, Site } from "#sites/kinds";
import { SiteWorkload } from "#sites/workload";
import { CHILD_KINDS, type Child, isOurs, REVISION, Services } from "./children.js";
import { childName, WORKLOAD_KEY } from "./names.js";
import { Problem } from "./problem.js";
import { confirmLeft, prune, type Stored } from "./prune.js";
import { render, type Wanted } from "./render.js";
import { selects } from "./selection.js";
import { isFault, type Outcome, summarize } from "./status.js";
import { ChildStore } from "./store.js";

export const Sites: Watch<Site> = { ...Site, lazy: true };

/** Sites report together, and one status sums them all. */
const SETTLE_MS = 200;
const FIRST_RETRY_MS = 1000;
const MAX_RETRY_MS = 300_000;

/** The last pass over one site of one workload. */
interface Pass extends Outcome {
  /** The workload's version that it went by. */
  version: string;
  /** After a refusal, the same request is not sent again until `at`, however often the child's status changes. */
  retry?: { request: string; failures: number; at: number };
}

const versionOf = ({ metadata }: SiteWorkload) => `${metadata.uid} ${metadata.generation}`;
const isEmpty = (site: Site | undefined) => site?.status?.nodes === 0;
/** A slot is one workload at one site. */
const slotOf = (workload: string, site: string) => `${workload} ${site}`;
const parseSlot = (slot: string) => slot.split(" ") as [workload: string, site: string];

function homeOf(child: Child | undefined): { workload: string; site: string } | undefined {
  const { name, namespace, labels, annotations } = child?.metadata ?? {};
  const [owner, site] = [annotations?.[WORKLOAD_KEY], labels?.[SITE_LABEL]];
  if (!owner || !site || name !== childName(owner, site)) return undefined;
  return { workload: keyOf({ namespace, name: owner }), site };
}

/** Each slot is reconciled by itself, so a change at one site costs the same however many there are. */
export class Reconciler {
  private readonly store: ChildStore;
  private readonly slots: WorkQueue;
  private readonly statuses: WorkQueue;
  /** Each child, as its slot and its kind, by its workload. */
  private readonly children = new MultiIndex();
  private readonly passes = new Map<string, Map<string, Pass>>();

  constructor(private readonly context: Context) {
    this.slots = context.queue((slot) => this.reconcile(...parseSlot(slot)));
    this.statuses = context.queue((key) => this.report(key), "site-workload-status");
    this.store = new ChildStore(context, (kind, _key, now, before) => {
      for (const child of [before, now]) {
        const home = homeOf(child);
        if (!home) continue;
        const slot = slotOf(home.workload, home.site);
        this.children.set(`${slot} ${kind.kind}`, child === now ? [home.workload] : []);
        this.slots.add(slot);
      }
    });
  }

  /** Resolves once there is a SiteWorkload and every cache is full. Nothing is decided before that. */
  async start(): Promise<void> {
    const { context } = this;
    await new Promise((resolve) => context.on(SiteWorkload, resolve));
    await Promise.all([Sites, ...CHILD_KINDS].map((watch) => context.fill(watch)));
    if (context.signal.aborted) return;
    this.store.start();
    context.on(SiteWorkload, (key, now, before) => {
      if (!now) return void this.passes.delete(key);
      this.statuses.addAfter(key, SETTLE_MS);
      if (!before || versionOf(before) !== versionOf(now))
        for (const site of this.sitesOf(now)) this.slots.add(slotOf(key, site));
    });
    const relevant = (site?: Site) => site && [site.metadata.labels, site.spec?.taints, isEmpty(site)];
    context.on(Sites, (name, now, before) => {
      if (sameJson(relevant(now), relevant(before))) return;
      for (const { metadata, spec } of context.cache(SiteWorkload).values()) {
        const key = keyOf(metadata);
        const concerned = [now, before].some((site) => site && selects(spec.siteSelector, site));
        if (concerned || this.passes.get(key)?.has(name)) this.slots.add(slotOf(key, name));
      }
    });
  }

  /** Where it should be, and where it still is. */
  private sitesOf({ metadata, spec }: SiteWorkload): Set<string> {
    const key = keyOf(metadata);
    const sites = new Set([...this.children.having(key)].map((id) => parseSlot(id)[1]));
    for (const site of this.passes.get(key)?.keys() ?? []) sites.add(site);
    for (const site of this.context.cache(Sites).values())
      if (selects(spec.siteSelector, site)) sites.add(site.metadata.name);
    return sites;
  }

  private held(key: string, site: string): Stored[] {
    const { namespace, name } = parseKey(key);
    return CHILD_KINDS.flatMap((kind) => {
      const child = this.store.get(kind, { namespace, name: childName(name, site) });
      return child && isOurs(child, name, site) ? [{ kind, child }] : [];
    });
  }

  private async reconcile(key: string, name: string): Promise<{ requeueAfterMs?: number } | void> {
    const { cache, client } = this.context;
    const workload = cache(SiteWorkload).get(key);
    // The garbage collector takes the children of a deleted workload. Those of one yet to be restored stay.
    if (!workload || workload.metadata.deletionTimestamp) return;
    const passes = this.passes.get(key) ?? new Map<string, Pass>();
    this.passes.set(key, passes);
    const site = cache(Sites).get(name);
    const selected = site !== undefined && selects(workload.spec.siteSelector, site);
    const pass: Pass = { site: name, selected, empty: isEmpty(site), version: versionOf(workload) };
    const held = this.held(key, name);
    try {
      if (selected) await this.place(workload, site, pass, passes.get(name));
      else if (held.length > 0) {
        await confirmLeft(client, workload, name, held);
        await prune(client, workload, held);
      }
    } catch (error) {
      if (error instanceof Problem) pass.problem = error;
      else if (error instanceof ApiError && !isConflict(error)) {
        pass.problem = new Problem("Refused", `The API server refuses to remove a child: ${error.message}`);
        pass.retry = nextRetry("", passes.get(name));
      } else throw error;
    }
    const left = this.held(key, name);
    pass.child = left.find(({ kind }) => kind !== Services)?.child;
    if (selected || left.length > 0 || CHILD_KINDS.some(({ kind }) => this.hasIndexed(key, name, kind)))
      passes.set(name, pass);
    else passes.delete(name);
    this.statuses.addAfter(key, SETTLE_MS);
    return { requeueAfterMs: pass.retry && pass.retry.at - Date.now() };
  }

  private hasIndexed(key: string, site: string, kind: string): boolean {
    return this.children.termsOf(`${slotOf(key, site)} ${kind}`).length > 0;
  }

  private async place(workload: SiteWorkload, site: Site, pass: Pass, last: Pass | undefined): Promise<void> {
    const { pods, service } = render(workload, site);
    const wanted = service ? [pods, service] : [pods];
    if (last?.problem && last.retry?.request === this.requestFor(wanted) && Date.now() < last.retry.at) {
      pass.retry = last.retry;
      throw last.problem;
    }
    try {
      for (const one of wanted) await this.store.keep(one, workload, pass.site);
    } catch (error) {
      if (error instanceof Problem) pass.retry = nextRetry(this.requestFor(wanted), last);
      throw error;
    }
    // Only now, so that a Deployment outlives a StatefulSet that is refused.
    const held = this.held(keyOf(workload.metadata), pass.site);
    const unwanted = held.filter(({ kind }) => !wanted.some((one) => one.kind === kind));
    await prune(this.context.client, workload, unwanted);
  }

  private requestFor(wanted: Wanted[]): string {
    const parts = wanted.map(({ kind, object }) => {
      const stored = this.store.get(kind, object.metadata);
      return [object.metadata.annotations?.[REVISION], stored?.metadata.uid, stored?.applied?.length];
    });
    return parts.join();
  }

  private async report(key: string): Promise<void> {
    const workload = this.context.cache(SiteWorkload).get(key);
    if (!workload || workload.metadata.deletionTimestamp) return;
    const version = versionOf(workload);
    const passes = [...this.sitesOf(workload)].map((site) => this.passes.get(key)?.get(site));
    // Part of the sites would give a wrong sum, and a write at every restart. The last pass asks again.
    if (!passes.every((pass): pass is Pass => pass?.version === version)) return;
    await writeShare(this.context, SiteWorkload, workload, summarize(workload, passes), isFault);
  }
}

function nextRetry(request: string, last: Pass | undefined): Pass["retry"] {
  const failures = last?.retry?.request === request ? last.retry.failures + 1 : 1;
  return { request, failures, at: Date.now() + backoffMs(failures, FIRST_RETRY_MS, MAX_RETRY_MS) };
}
