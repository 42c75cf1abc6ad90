import { NodeState } from "#api/kinds";
import { IdIndex } from "#identity/id-index";
import { refusal } from "#identity/rules";
import type { Verdict } from "#kube/conditions";
import { isConflict, isNotFound, messageOf } from "#kube/errors";
import { Node } from "#kube/kinds";
import type { Kind, KubeObject } from "#kube/object";
import type { WorkQueue } from "#kube/queue";
import type { Context } from "#runtime/feature";
import { decide, reportedID } from "./decide.js";

const PASS = "pass";
const MIN_GAP_MS = 1000;

interface Attempt {
  providerID: string;
  dueAt: number;
  /** From just before the write, since its watch event can overtake its answer. */
  sent?: boolean;
  failure?: Verdict;
}

/**
 * Writes provider IDs to Nodes. An ID first waits, so that a clone has time to report it too. The API server cannot
 * select Nodes by ID, so the live check is a list of all, which the IDs that are due share.
 */
export class Writer {
  private readonly attempts = new Map<string, Attempt>();
  private readonly passes: WorkQueue;
  private nextPassAt = 0;

  constructor(
    private readonly context: Context,
    private readonly options: { adopt: boolean; settleMs: number; onFailure(node: string): void },
  ) {
    this.passes = context.queue(() => this.pass(), "provider-id-writes");
  }

  /** Asks for the write, and says how it stands. */
  want(node: string, providerID: string): Verdict {
    const { settleMs } = this.options;
    if (this.attempts.get(node)?.providerID !== providerID) {
      this.attempts.set(node, { providerID, dueAt: performance.now() + settleMs });
      this.passes.addAfter(PASS, settleMs);
    }
    const waiting = refusal("Waiting", `${providerID} will be set shortly, unless another node reports it too.`);
    return this.attempts.get(node)?.failure ?? waiting;
  }

  hasSent(node: string): boolean {
    return this.attempts.get(node)?.sent === true;
  }

  forget(node: string): void {
    this.attempts.delete(node);
  }

  private async pass(): Promise<{ requeueAfterMs?: number }> {
    const now = performance.now();
    const due = [...this.attempts].filter(([, { dueAt }]) => dueAt <= now);
    if (due.length > 0 && now >= this.nextPassAt) {
      await this.writeAll(due);
      this.nextPassAt = performance.now() + Math.max(this.options.settleMs, MIN_GAP_MS);
    }
    if (this.attempts.size === 0) return {};
    const firstDue = [...this.attempts.values()].reduce((first, { dueAt }) => Math.min(first, dueAt), Infinity);
    return { requeueAfterMs: Math.max(firstDue, this.nextPassAt) - performance.now() };
  }

  private async writeAll(due: [string, Attempt][]): Promise<void> {
    const { client } = this.context;
    // Reports too are read live: of two leaders that each favour one clone, the later then sees both reports.
    const states = await this.listLive(NodeState);
    const nodes = await this.listLive(Node);
    const rivals = { held: new IdIndex(), proposed: new IdIndex() };
    for (const [name, state] of states) rivals.proposed.set(name, reportedID(state));
    for (const [name, node] of nodes) rivals.held.set(name, node.spec?.providerID);

    for (const [name, attempt] of due) {
      const { providerID } = attempt;
      const node = nodes.get(name);
      const { write } = decide(node, states.get(name), rivals, this.options.adopt);
      // During a long pass, the watches may have brought a refusal.
      if (!node || write !== providerID || this.attempts.get(name) !== attempt) continue;
      const { uid, resourceVersion } = node.metadata;
      try {
        attempt.sent = true;
        await client.patch(Node, { name }, { metadata: { uid, resourceVersion }, spec: { providerID } });
        this.context.log.info({ node: name, providerID }, "set a provider ID");
      } catch (error) {
        attempt.sent = false;
        if (isConflict(error) || isNotFound(error)) continue;
        attempt.failure = refusal("WriteFailed", `Cannot set ${providerID}, and will retry: ${messageOf(error)}`);
        this.options.onFailure(name);
      }
    }
  }

  private async listLive<T extends KubeObject>(kind: Kind<T>): Promise<Map<string, T>> {
    const objects = new Map<string, T>();
    for await (const { items } of this.context.client.pages(kind))
      for (const item of items) objects.set(item.metadata.name, kind.trim?.(item) ?? item);
    return objects;
  }
}
