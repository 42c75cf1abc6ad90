import { isIPv4 } from "node:net";
import { type Hold, NodeState } from "#api/kinds";
import { durationMs } from "#kube/duration";
import { toAddress } from "#ipam/address";
import type { Verdict } from "#kube/conditions";
import { Node } from "#kube/kinds";
import { ownedBy, parseKey } from "#kube/object";
import type { WorkQueue } from "#kube/queue";
import { sameJson } from "#kube/same";
import type { Context } from "#runtime/feature";
import { AgentLease, Liveness } from "#runtime/liveness";
import { writeShare } from "#runtime/status";
import { Site, siteOf } from "#sites/kinds";
import { type Members, membersService } from "#sites/members";
import {
  describe,
  holdVerdict,
  nodesIn,
  RESTORING,
  refusedVerdict,
  SILENT_STATES,
  type SilentState,
} from "./condition.js";
import { isReleased } from "./decide.js";
import { Holder } from "./holder.js";
import { heldPods, silentNodes } from "./metrics.js";
import { type Member, type Plan, planSite } from "./plan.js";
import { ScheduledPods } from "./pods.js";

const MANAGER = "berth-pod-hold";
/** A site's nodes tend to change together. */
const GATHER_MS = 100;

const shareOf = (state: NodeState | undefined): Plan => ({
  hold: state?.spec.hold,
  neighbours: state?.spec.neighbours,
});
const holdMsOf = (site: Site | undefined) => durationMs(site?.spec?.holdFor);

/** Plans each site, records the plan in its members' NodeStates, and has their pods follow. */
export class Reconciler {
  private readonly plans = new Map<string, Plan>();
  private readonly members: Members;
  private readonly liveness = new Liveness((node) => this.replan(node));
  private readonly holder: Holder;
  private readonly sites: WorkQueue;
  private readonly nodes: WorkQueue;

  constructor(private readonly context: Context) {
    this.members = context.use(membersService);
    this.sites = context.queue((name) => this.reconcileSite(name));
    this.nodes = context.queue((name) => this.record(name), "pod-hold-nodes");
    this.holder = new Holder(
      context,
      (node) => this.shouldHold(node),
      (node) => {
        this.nodes.add(node);
        this.replan(node);
      },
    );
  }

  start(): void {
    const { context, sites, nodes, holder } = this;
    context.signal.addEventListener("abort", () => this.liveness.stop());
    context.on(AgentLease, (key, now, before) => this.liveness.observe(parseKey(key).name, now, !before));
    this.members.onChange((site) => sites.addAfter(site, GATHER_MS));
    context.on(Site, (name, now, before) => {
      sites.addAfter(name, GATHER_MS);
      if (holdMsOf(before) && !holdMsOf(now))
        for (const { metadata } of this.members.of(name)) this.drop(metadata.name);
    });
    context.on(Node, (name, now, before) => {
      if (siteOf(now) !== siteOf(before)) this.drop(name);
      else if (!sameJson(now?.spec?.taints, before?.spec?.taints)) holder.review(name);
    });
    context.on(NodeState, (name, now, before) => {
      if (!sameJson(now?.status?.neighbours, before?.status?.neighbours)) this.replan(name);
      if (sameJson(shareOf(now), shareOf(before))) return;
      nodes.add(name);
      if (!before?.spec.hold) holder.review(name);
    });

    context.collect(heldPods, (report) => {
      for (const [site, holds] of this.holdingSites())
        report(
          [...holds.keys()].reduce((sum, node) => sum + holder.heldOn(node), 0),
          { site },
        );
    });
    context.collect(silentNodes, (report) => {
      for (const [site, holds] of this.holdingSites())
        for (const state of Object.keys(SILENT_STATES) as SilentState[])
          report(nodesIn(holds, state).length, { site, state });
    });
  }

  private *holdingSites(): Generator<[string, Map<string, Hold | undefined>]> {
    for (const site of this.context.cache(Site).values())
      if (holdMsOf(site)) yield [site.metadata.name, this.holdsAt(site.metadata.name)];
  }

  private holdsAt(site: string): Map<string, Hold | undefined> {
    return new Map(this.members.of(site).map(({ metadata: { name } }) => [name, this.plans.get(name)?.hold]));
  }

  private replan(node: string): void {
    const site = siteOf(this.context.cache(Node).get(node));
    if (site) this.sites.addAfter(site, GATHER_MS);
  }

  private drop(node: string): void {
    this.plans.delete(node);
    this.nodes.add(node);
    this.holder.review(node);
  }

  private isCovered(node: string): boolean {
    const { cache } = this.context;
    return holdMsOf(cache(Site).get(siteOf(cache(Node).get(node)) ?? "")) > 0;
  }

  private shouldHold(node: string): boolean | undefined {
    const hold = this.plans.get(node)?.hold;
    if (!this.isCovered(node) || isReleased(hold?.state)) return false;
    // The record comes first: it is what sends a later controller looking for held pods.
    return hold && this.context.cache(NodeState).get(node)?.spec.hold ? true : undefined;
  }

  private memberOf({ metadata: { name }, status }: Node): Member {
    const state = this.context.cache(NodeState).get(name);
    const ready = status?.conditions?.find(({ type }) => type === "Ready");
    const address = status?.addresses?.find(({ type, address }) => type === "InternalIP" && isIPv4(address))?.address;
    const before = this.plans.get(name) ?? shareOf(state);
    // Not the taint, which Kubernetes withholds or removes when much of a zone is down.
    const silent = ready?.status === "Unknown";
    const undated = silent ? Date.parse(before.hold?.silentSince ?? "") || Date.now() : 0;
    return {
      name,
      address: address === undefined ? undefined : toAddress(address),
      silent,
      since: Date.parse(ready?.lastTransitionTime ?? "") || undated,
      agentAlive: this.liveness.isAlive(name),
      before,
      reports: state?.status?.neighbours ?? [],
    };
  }

  private async reconcileSite(name: string): Promise<void> {
    const site = this.context.cache(Site).get(name);
    if (!site) return;
    const recheckAt = holdMsOf(site) ? this.plan(site) : Infinity;
    // Before the write, whose failure must not postpone the end of a hold.
    if (recheckAt !== Infinity) this.sites.addAfter(name, recheckAt - Date.now());
    const share = { manager: MANAGER, fields: {}, verdicts: { PodsHeld: this.verdictOn(site) } };
    await writeShare(this.context, Site, site, share, ({ reason }) => reason === "PodRefused");
  }

  private plan(site: Site): number {
    const members = this.members.of(site.metadata.name).map((node) => this.memberOf(node));
    const { plans, recheckAt } = planSite(members, holdMsOf(site), Date.now());
    for (const { name, before } of members) {
      const plan = plans.get(name)!;
      if (sameJson(plan, this.plans.get(name))) continue;
      const state = plan.hold?.state;
      if (!this.plans.has(name) || isReleased(state) !== isReleased(before.hold?.state)) this.holder.review(name);
      this.plans.set(name, plan);
      this.nodes.add(name);
      if ((state === "Missed" || state === "Expired") && !isReleased(before.hold?.state))
        this.context.events.warn(Site, site.metadata, SILENT_STATES[state].reason, describe(state, [name]));
    }
    return recheckAt;
  }

  private verdictOn(site: Site): Verdict | undefined {
    const holds = this.holdsAt(site.metadata.name);
    const nodes = [...holds.keys()];
    const refusals = nodes.flatMap((node) => this.holder.refusalsOn(node));
    if (refusals.length > 0) return refusedVerdict(refusals);
    if (holdMsOf(site)) return holdVerdict(holds);
    return nodes.some((node) => this.context.cache(NodeState).get(node)?.spec.hold) ? RESTORING : undefined;
  }

  private async record(name: string): Promise<void> {
    const { cache, client } = this.context;
    if (!this.isCovered(name) && !cache(NodeState).get(name)?.spec.hold) return this.replan(name);
    await this.context.fill(ScheduledPods);
    const node = cache(Node).get(name);
    const leaving: Plan = { hold: this.holder.heldOn(name) > 0 ? { state: "Restoring" } : undefined };
    const spec = this.isCovered(name) ? this.plans.get(name) : leaving;
    if (!node || !spec || sameJson(spec, shareOf(cache(NodeState).get(name)))) return;
    const metadata = { name, ownerReferences: ownedBy(Node, node) };
    await client.apply(NodeState, { metadata, spec }, { manager: MANAGER });
  }
}
