import pMap from "p-map";
import { timestamp, type Verdict } from "#kube/conditions";
import { ApiError, isConflict, messageOf } from "#kube/errors";
import { Node } from "#kube/kinds";
import { MultiIndex } from "#kube/multi-index";
import { keyOf } from "#kube/object";
import { Pod } from "#kube/pods";
import { sameJson } from "#kube/same";
import {
  asksForRollout,
  DAEMON_PODS,
  DaemonSet,
  ownerOf,
  policyOf,
  type Revision,
  readRevision,
  surveyDaemonSet,
} from "#rollout/daemonset";
import { mattersToRollouts, pacedQueue } from "#rollout/pace";
import { planRollout } from "#rollout/plan";
import { trimForRollout } from "#rollout/pods";
import { describePlan, invalid, isFault } from "#rollout/verdict";
import type { Context, Watch } from "#runtime/feature";

export const DaemonPods: Watch<Pod> = { ...Pod, labelSelector: DAEMON_PODS, lazy: true, trim: trimForRollout };

const DELETES_AT_ONCE = 8;
const NO_REVISION_MS = 5000;

/** What is remembered of an annotated DaemonSet. */
interface Rollout {
  revision?: Revision & { generation?: number };
  /** The reasons that this edit has had. */
  said?: { edit: object; reasons: Set<string> };
}

/** Deletes the outdated pods of annotated DaemonSets. Kubernetes makes their replacements. */
export class Roller {
  private readonly rollouts = new Map<string, Rollout>();
  private readonly podsByOwner = new MultiIndex();
  /** UIDs of the pods whose deletion the cache does not show yet. `unsure` if the request went unanswered. */
  private readonly deleted = new Map<string | undefined, "sure" | "unsure">();

  constructor(private readonly context: Context) {}

  start(): void {
    const { context, rollouts } = this;
    const queue = pacedQueue(
      context,
      () => context.cache(Node).size,
      (key) => this.reconcile(key),
    );
    context.on(DaemonSet, (key, now) => {
      if (!now || !asksForRollout(now)) return void rollouts.delete(key);
      if (!rollouts.has(key)) rollouts.set(key, {});
      queue.add(key);
    });
    context.on(Node, (_name, now, before) => {
      if (rollouts.size > 0 && mattersToRollouts(now, before)) for (const key of rollouts.keys()) queue.add(key);
    });
    context.on(DaemonPods, (key, now, before) => {
      if (!now) this.deleted.delete(before?.metadata.uid);
      const uid = ownerOf(now)?.uid;
      this.podsByOwner.set(key, uid ? [uid] : []);
      const owner = keyOf({ namespace: (now ?? before)?.metadata.namespace, name: ownerOf(now ?? before)?.name ?? "" });
      if (rollouts.has(owner)) queue.add(owner);
    });
  }

  private async reconcile(key: string) {
    const { cache, client, log } = this.context;
    const set = cache(DaemonSet).get(key);
    const rollout = this.rollouts.get(key);
    if (!set || !rollout || set.metadata.deletionTimestamp) return undefined;
    const policy = policyOf(set);
    if ("problem" in policy) return this.say(set, rollout, invalid(policy.problem));

    await this.context.fill(DaemonPods);
    const revision = await this.revisionOf(set, rollout);
    if (!revision) return { requeueAfterMs: NO_REVISION_MS };
    const pods = await this.podsOf(set);
    const now = Date.now();
    const survey = surveyDaemonSet(set, { policy, revision, nodes: cache(Node).values(), pods, now });
    const plan = planRollout(survey.members, policy.budget);
    this.say(set, rollout, describePlan(plan));

    if (plan.next.length > 0) {
      // A replacement gets the template of the moment, which must be the one that was approved.
      if (!sameJson(editOf(await client.get(DaemonSet, set.metadata)), editOf(set))) return undefined;
      log.info({ daemonSet: key, revision: revision.hash, nodes: plan.next.length }, "updating nodes");
      const outdated = plan.next.flatMap((node) => survey.outdated.get(node) ?? []);
      const errors = await pMap(outdated, (pod) => this.delete(pod), { concurrency: DELETES_AT_ONCE });
      const error = errors.find((one) => one && !isConflict(one));
      if (error instanceof ApiError)
        this.say(set, rollout, { ok: false, reason: "Halted", message: `Cannot delete a pod: ${messageOf(error)}` });
      if (error) throw error;
    }
    return survey.recheckAt === Infinity ? undefined : { requeueAfterMs: survey.recheckAt - now };
  }

  private async revisionOf(set: DaemonSet, rollout: Rollout): Promise<Revision | undefined> {
    const { generation } = set.metadata;
    if (rollout.revision?.generation !== generation) {
      const revision = await readRevision(this.context.client, set);
      rollout.revision = revision && { ...revision, generation };
    }
    return rollout.revision;
  }

  /** As the cache will show them once it has caught up with this process's deletions. */
  private async podsOf({ metadata }: DaemonSet): Promise<Pod[]> {
    const { cache, client } = this.context;
    const cached = () =>
      [...this.podsByOwner.having(metadata.uid ?? "")].flatMap((key) => cache(DaemonPods).get(key) ?? []);
    for (const pod of cached().filter((one) => this.deleted.get(one.metadata.uid) === "unsure")) {
      const live = (await client.get(Pod, pod.metadata))?.metadata;
      if (live?.uid === pod.metadata.uid && !live?.deletionTimestamp) this.deleted.delete(pod.metadata.uid);
    }
    return cached().map((pod) =>
      this.deleted.has(pod.metadata.uid)
        ? { ...pod, metadata: { ...pod.metadata, deletionTimestamp: timestamp(Date.now()) } }
        : pod,
    );
  }

  /** Only the very pod that was judged, as it was then. Gives the error, if any. */
  private async delete({ metadata }: Pod): Promise<Error | undefined> {
    const error = await this.context.client.delete(Pod, metadata).then(
      () => undefined,
      (thrown: Error) => thrown,
    );
    const refused = error instanceof ApiError && error.code < 500;
    if (!refused && this.context.cache(DaemonPods).get(keyOf(metadata))?.metadata.uid === metadata.uid)
      this.deleted.set(metadata.uid, error ? "unsure" : "sure");
    return error;
  }

  /** A DaemonSet has no condition of berth's, so each fault gets one Event for each edit. */
  private say(set: DaemonSet, rollout: Rollout, verdict: Verdict): undefined {
    const edit = editOf(set);
    if (!rollout.said || !sameJson(rollout.said.edit, edit)) rollout.said = { edit, reasons: new Set() };
    if (isFault(verdict) && !rollout.said.reasons.has(verdict.reason))
      this.context.events.warn(DaemonSet, set.metadata, `Rollout${verdict.reason}`, verdict.message);
    rollout.said.reasons.add(verdict.reason);
  }
}

function editOf(set: DaemonSet | undefined) {
  const { uid, generation, annotations } = (set && DaemonSet.trim?.(set))?.metadata ?? {};
  return { uid, generation, annotations };
}
