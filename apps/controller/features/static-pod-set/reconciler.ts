import { NodeState } from "#api/kinds";
import { someOf, type Verdict } from "#kube/conditions";
import { hasFinalizer, setFinalizer } from "#kube/finalizer";
import { Node } from "#kube/kinds";
import { MultiIndex } from "#kube/multi-index";
import { parseKey } from "#kube/object";
import { Pod } from "#kube/pods";
import { sameJson } from "#kube/same";
import { mattersToRollouts, pacedQueue } from "#rollout/pace";
import type { Plan } from "#rollout/plan";
import { trimForRollout } from "#rollout/pods";
import { ROLLED_OUT, SET_LABEL, StaticPodSet } from "#rollout/static-kinds";
import { type Host, hindranceOf, mirroredNode } from "#rollout/static-pods";
import { describeStaticPlan, invalid, isFault } from "#rollout/verdict";
import type { Context, Watch } from "#runtime/feature";
import { AgentLease, Liveness } from "#runtime/liveness";
import { writeShare } from "#runtime/status";
import { decide } from "./decide.js";
import { mirrorRefusal, revisionOf, staticProblems } from "./manifest.js";
import { Orders } from "./orders.js";

export const MirrorPods: Watch<Pod> = { ...Pod, labelSelector: SET_LABEL, lazy: true, trim: trimForRollout };

/** Held only until every node's NodeState has the order to remove, so an offline node does not delay a deletion. */
const FINALIZER = "berth.dev/static-pods";
/** A refusal can end without an edit, as when the namespace is made. */
const REFUSED_MS = 15_000;

type Checked = { revision: string; problem?: undefined } | { revision?: undefined; problem: string; until: number };

const aboutStaticPods = (state: NodeState | undefined) => state && [state.spec.staticPods, state.status?.staticPods];

export class Reconciler {
  private readonly orders: Orders;
  private readonly podsBySet = new MultiIndex();
  private readonly checks = new Map<string, Checked & { of: string }>();
  private readonly liveness = new Liveness(() => this.reviewAll());
  private readonly queue;

  constructor(private readonly context: Context) {
    this.orders = new Orders(context);
    this.queue = pacedQueue(
      context,
      () => context.cache(Node).size,
      (name) => this.reconcile(name),
    );
  }

  start(): void {
    const { context, queue } = this;
    context.signal.addEventListener("abort", () => this.liveness.stop());
    context.on(AgentLease, (key, now, before) => this.liveness.observe(parseKey(key).name, now, !before));
    context.on(StaticPodSet, (name, now) => {
      if (!now) this.checks.delete(name);
      queue.add(name);
    });
    context.on(Node, (_name, now, before) => mattersToRollouts(now, before) && this.reviewAll());
    context.on(NodeState, (_name, now, before) => {
      if (sameJson(aboutStaticPods(now), aboutStaticPods(before))) return;
      this.reviewAll();
      // Orders outlast their set.
      for (const { name } of now?.spec.staticPods ?? []) queue.add(name);
    });
    context.on(MirrorPods, (key, now) => {
      const set = now?.metadata.labels?.[SET_LABEL];
      for (const name of this.podsBySet.set(key, set ? [set] : []))
        if (context.cache(StaticPodSet).get(name)) queue.add(name);
    });
  }

  private reviewAll(): void {
    for (const { metadata } of this.context.cache(StaticPodSet).values()) this.queue.add(metadata.name);
  }

  private async reconcile(name: string) {
    const { context, orders } = this;
    const set = context.cache(StaticPodSet).get(name);
    const live = set && !set.metadata.deletionTimestamp ? set : undefined;
    if (live && !hasFinalizer(live, FINALIZER)) return this.setFinalizer(live, true);
    if (live) await context.fill(MirrorPods);
    const checked = live && (await this.check(live));

    const now = Date.now();
    const decision = decide(name, set, checked?.revision, this.hostsOf(name, set), now);
    for (const [node, order] of decision.orders) orders.set(node, name, order);
    if (live && checked) await this.report(live, checked, decision.plan);
    else if (set && [...decision.orders.keys()].every((node) => orders.isStored(node, name)))
      await this.setFinalizer(set, false);
    const recheckAt = Math.min(decision.recheckAt, checked?.problem === undefined ? Infinity : checked.until);
    return recheckAt === Infinity ? undefined : { requeueAfterMs: recheckAt - now };
  }

  private async setFinalizer(set: StaticPodSet, held: boolean): Promise<undefined> {
    await setFinalizer(this.context.client, StaticPodSet, set, FINALIZER, held);
  }

  private async check(set: StaticPodSet): Promise<Checked> {
    const revision = revisionOf(set);
    if (set.status?.revision === revision) return { revision };
    const last = this.checks.get(set.metadata.name);
    if (last?.of === revision && (last.problem === undefined || last.until > Date.now())) return last;

    const problems = staticProblems(set);
    const refusal = problems.length === 0 ? await mirrorRefusal(this.context.client, set) : undefined;
    let checked: Checked = { revision };
    if (problems.length > 0) checked = { problem: someOf(problems, ". "), until: Infinity };
    if (refusal) checked = { problem: `The API server refuses the pod: ${refusal}`, until: Date.now() + REFUSED_MS };
    this.checks.set(set.metadata.name, { ...checked, of: revision });
    return checked;
  }

  private hostsOf(name: string, set: StaticPodSet | undefined): Host[] {
    const { cache } = this.context;
    const pods = [...this.podsBySet.having(name)].flatMap((key) => cache(MirrorPods).get(key) ?? []);
    const mirrors = new Map(pods.map((pod) => [set && mirroredNode(set, pod), pod]));
    return [...cache(Node).values()].map((node) => {
      const nodeName = node.metadata.name;
      const state = cache(NodeState).get(nodeName);
      return {
        node,
        hindrance: hindranceOf(state, this.liveness.isAlive(nodeName)),
        order: this.orders.get(nodeName, name),
        report: state?.status?.staticPods?.find((report) => report.name === name),
        pod: mirrors.get(nodeName),
      };
    });
  }

  private report(set: StaticPodSet, { revision, problem }: Checked, plan: Plan | undefined): Promise<void> {
    const verdict: Verdict = plan ? describeStaticPlan(plan) : invalid(`${problem}. No node has been touched.`);
    const { states } = plan ?? {};
    const fields = {
      revision,
      nodes: states && Object.values(states).reduce((sum, members) => sum + members.length, 0),
      updatedNodes: states && states.Updated.length + states.Down.length,
      offlineNodes: states && states.Offline.length + states.Lost.length,
    };
    const share = { manager: "berth-static-pod-set", fields, verdicts: { [ROLLED_OUT]: verdict } };
    return writeShare(this.context, StaticPodSet, set, share, () => isFault(verdict));
  }
}
