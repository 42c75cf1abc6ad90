import { NodeState } from "#api/kinds";
import { AGENT_LEASE_LABEL } from "#api/names";
import { findCondition, isStale, type Verdict } from "#kube/conditions";
import { Lease, Node } from "#kube/kinds";
import { seemsHeld } from "#kube/lease";
import { type Kind, type KubeObject, keyOf } from "#kube/object";
import { Pod } from "#kube/pods";
import {
  asksForRollout,
  DAEMON_PODS,
  DaemonSet,
  MODE_ANNOTATION,
  ownerOf,
  policyOf,
  readRevision,
  surveyDaemonSet,
} from "#rollout/daemonset";
import { type Plan, planRollout } from "#rollout/plan";
import { ROLLED_OUT, SET_LABEL, StaticPodSet } from "#rollout/static-kinds";
import { hindranceOf, isSelected, mirroredNode, staticMember, staticPolicyOf } from "#rollout/static-pods";
import { describePlan, describeStaticPlan, invalid } from "#rollout/verdict";
import type { Cluster } from "../cluster.js";
import { Failure } from "../failure.js";
import { PROGRAM } from "../program.js";
import { guarded, ifAllowed, listAll } from "../read.js";

export interface Rollout {
  kind: Kind;
  object: KubeObject;
  manual?: boolean;
  /** Both are absent while there is nothing to roll out. */
  revision?: string;
  plan?: Plan;
  verdict: Verdict;
}

const KINDS: [RegExp, Kind][] = [
  [/^(ds|daemonsets?(\.apps)?)$/i, DaemonSet],
  [/^(bstatic|staticpodsets?(\.berth\.dev)?)$/i, StaticPodSet],
];

export const nameOf = ({ kind, object }: Rollout): string => `${kind.kind.toLowerCase()}/${object.metadata.name}`;

const unseen = (message: string): Verdict => ({ ok: false, reason: "Pending", message });

/** Works out each rollout as the controller does, from lists that it reads at most once. */
export class Reader {
  private readonly lists = new Map<string, Promise<KubeObject[]>>();

  constructor(private readonly cluster: Cluster) {}

  async all(): Promise<Rollout[]> {
    const { client, scope } = this.cluster;
    const [daemonSets, staticSets] = await Promise.all([
      listAll(client, DaemonSet, { namespace: scope }),
      guarded(listAll(client, StaticPodSet)),
    ]);
    return Promise.all([
      ...daemonSets.filter(asksForRollout).map((set) => this.ofDaemonSet(set)),
      ...(ifAllowed(staticSets) ?? []).map((set) => this.ofStaticSet(set)),
    ]);
  }

  async one(text: string): Promise<Rollout> {
    const { client, namespace } = this.cluster;
    const [word = "", name, ...more] = text.trim().split("/");
    const kind = KINDS.find(([pattern]) => pattern.test(word))?.[1];
    if (!kind || !name || more.length > 0)
      throw new Failure(`${text} names no rollout`, "Write daemonset/NAME or staticpodset/NAME.");
    const ref = { name, namespace: kind.namespaced ? namespace : undefined };
    const object = await client.get(kind, ref);
    if (!object)
      throw new Failure(`there is no ${kind.kind} ${keyOf(ref)}`, `\`${PROGRAM} rollout status -A\` lists them.`);
    if (kind === StaticPodSet) return this.ofStaticSet(object as StaticPodSet);
    if (asksForRollout(object as DaemonSet)) return this.ofDaemonSet(object as DaemonSet);
    throw new Failure(`berth does not roll out ${keyOf(ref)}`, `Annotate it with ${MODE_ANNOTATION}=Auto or Manual.`);
  }

  private list<T extends KubeObject>(kind: Kind<T>, labelSelector?: string, namespace?: string): Promise<T[]> {
    const key = [kind.plural, labelSelector, namespace].join();
    if (!this.lists.has(key)) this.lists.set(key, listAll(this.cluster.client, kind, { labelSelector, namespace }));
    return this.lists.get(key) as Promise<T[]>;
  }

  private async ofDaemonSet(object: DaemonSet): Promise<Rollout> {
    const policy = policyOf(object);
    if ("problem" in policy) return { kind: DaemonSet, object, verdict: invalid(policy.problem) };
    const known = { kind: DaemonSet, object, manual: policy.manual };
    const [revision, nodes, all] = await Promise.all([
      readRevision(this.cluster.client, object),
      this.list(Node),
      this.list(Pod, DAEMON_PODS, object.metadata.namespace),
    ]);
    if (!revision) return { ...known, verdict: unseen("Kubernetes has not seen the last edit yet.") };
    const pods = all.filter((pod) => ownerOf(pod)?.uid === object.metadata.uid);
    const { members } = surveyDaemonSet(object, { policy, revision, nodes, pods, now: Date.now() });
    const plan = planRollout(members, policy.budget);
    return {
      ...known,
      revision: revision.hash,
      plan,
      verdict: unbegun(plan, "daemonset-rollout") ?? describePlan(plan),
    };
  }

  private async ofStaticSet(object: StaticPodSet): Promise<Rollout> {
    const { manual, budget } = staticPolicyOf(object);
    const known = { kind: StaticPodSet, object, manual };
    if (isStale(object, ROLLED_OUT))
      return { ...known, verdict: unseen(`The last edit has not been seen. ${isItOn("static-pod-set")}`) };
    const revision = object.status?.revision;
    if (!revision) return { ...known, verdict: invalid(findCondition(object, ROLLED_OUT)?.message ?? "") };

    const [nodes, states, leases, pods] = await Promise.all([
      this.list(Node),
      this.list(NodeState),
      this.list(Lease, AGENT_LEASE_LABEL),
      this.list(Pod, SET_LABEL, object.spec.namespace),
    ]);
    const stateOf = new Map(states.map((state) => [state.metadata.name, state]));
    const alive = new Set(leases.filter((lease) => seemsHeld(lease, Date.now())).map(({ metadata }) => metadata.name));
    const mirrors = new Map(pods.map((pod) => [mirroredNode(object, pod), pod]));
    const isOwn = ({ name }: { name: string }) => name === object.metadata.name;
    const hosts = nodes
      .filter((node) => isSelected(object, node))
      .map((node) => {
        const { name } = node.metadata;
        const state = stateOf.get(name);
        return {
          node,
          hindrance: hindranceOf(state, alive.has(name)),
          order: state?.spec.staticPods?.find(isOwn),
          report: state?.status?.staticPods?.find(isOwn),
          pod: mirrors.get(name),
        };
      });
    const plan = planRollout(hosts.map(staticMember(object, revision)), budget);
    return { ...known, revision, plan, verdict: unbegun(plan, "static-pod-set") ?? describeStaticPlan(plan) };
  }
}

const isItOn = (controller: string) => `If this lasts, check that the controller runs with ${controller} on.`;

/** The plan counts its next nodes as begun, which is true only if a controller acts on it. */
const unbegun = (plan: Plan, controller: string): Verdict | undefined =>
  plan.next.length > 0 && plan.next.length === plan.states.Updating.length
    ? unseen(`The next nodes are due. ${isItOn(controller)}`)
    : undefined;
