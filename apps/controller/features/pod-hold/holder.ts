import { hasCode, isNotFound, messageOf } from "#kube/errors";
import { Node } from "#kube/kinds";
import { MultiIndex } from "#kube/multi-index";
import { Pod } from "#kube/pods";
import type { WorkQueue } from "#kube/queue";
import { sameJson } from "#kube/same";
import type { Context } from "#runtime/feature";
import { isWorthHolding, SAVED_ANNOTATION, savedOn, ScheduledPods } from "./pods.js";
import { hold, restore } from "./tolerations.js";

/** Keeps each pod's tolerations as its node's verdict wants them. */
export class Holder {
  private readonly all = new MultiIndex();
  /** Includes a pod whose hold has been sent, and is not in the cache yet. */
  private readonly held = new MultiIndex();
  private readonly refused = new MultiIndex();
  private readonly refusals = new Map<string, string>();
  private readonly queue: WorkQueue;

  constructor(
    private readonly context: Context,
    /** Undefined while that is not known, which leaves the node's pods as they are. */
    private readonly shouldHold: (node: string) => boolean | undefined,
    /** Told when a node's last held pod has gone, or a refusal has come or gone. */
    private readonly onChange: (node: string) => void,
  ) {
    this.queue = context.queue((key) => this.reconcile(key), "pod-hold-pods");
    context.on(ScheduledPods, (key, pod) => {
      this.all.set(key, pod?.spec.nodeName ? [pod.spec.nodeName] : []);
      this.noteHeld(key);
      this.queue.add(key);
    });
  }

  review(node: string): void {
    for (const key of this.all.having(node)) this.queue.add(key);
  }

  heldOn(node: string): number {
    return this.held.having(node).size;
  }

  refusalsOn(node: string): string[] {
    return [...this.refused.having(node)].map((key) => `Pod ${key}: ${this.refusals.get(key)}`);
  }

  private noteHeld(key: string): void {
    const pod = this.context.cache(ScheduledPods).get(key);
    const isHeld = pod && !pod.metadata.deletionTimestamp && savedOn(pod) !== undefined;
    for (const node of this.held.set(key, isHeld ? this.all.termsOf(key) : []))
      if (this.heldOn(node) === 0) this.onChange(node);
  }

  private noteRefusal(key: string, refusal: string | undefined): void {
    if (refusal === this.refusals.get(key)) return;
    if (refusal) this.refusals.set(key, refusal);
    else this.refusals.delete(key);
    for (const node of this.refused.set(key, refusal ? this.all.termsOf(key) : [])) this.onChange(node);
  }

  private async reconcile(key: string): Promise<void> {
    try {
      await this.write(key);
      this.noteRefusal(key, undefined);
    } catch (error) {
      this.noteHeld(key);
      if ([400, 403, 422].some((code) => hasCode(error, code))) this.noteRefusal(key, messageOf(error));
      if (!isNotFound(error)) throw error;
    }
  }

  private async write(key: string): Promise<void> {
    const { cache, client } = this.context;
    const pod = cache(ScheduledPods).get(key);
    const node = pod?.spec.nodeName;
    if (!pod || !node || pod.metadata.deletionTimestamp) return;
    const holding = isWorthHolding(pod) && this.shouldHold(node);
    if (holding === undefined) return;
    const now = { tolerations: pod.spec.tolerations ?? [], saved: savedOn(pod) };
    const wanted = holding ? hold(now, cache(Node).get(node)?.spec?.taints ?? []) : restore(now);
    if (sameJson(wanted, now)) return;
    if (wanted.saved) this.held.set(key, [node]);
    // One compare-and-swap, so that no crash can part the toleration from its record.
    await client.patch(Pod, pod.metadata, {
      metadata: {
        resourceVersion: pod.metadata.resourceVersion,
        annotations: { [SAVED_ANNOTATION]: wanted.saved ?? null },
      },
      spec: { tolerations: wanted.tolerations },
    });
  }
}
