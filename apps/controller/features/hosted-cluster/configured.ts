import type { HostedCluster } from "#api/hosted-kinds";
import { findCondition, someOf, type Verdict } from "#kube/conditions";
import { keyOf } from "#kube/object";
import type { WorkQueue } from "#kube/queue";
import type { Context } from "#runtime/feature";
import { writeShare } from "#runtime/status";
import { OwnCluster } from "./kinds.js";
import type { Hosting } from "./part.js";
import { MAX_PROBLEM, printable } from "./printable.js";

export const CONFIGURED = "Configured";
export const NOT_SERVED = "NotServed";
const FAILED = "Failed";
/** How long the parts get, after a start, to find again the problems that the status already shows. */
const REDISCOVER_MS = 3000;
const GATHER_MS = 50;

const versionOf = ({ metadata }: HostedCluster) => `${metadata.uid} ${metadata.generation}`;

/** The condition that sums up every part's problems. */
export class Configured {
  private readonly problems = new Map<string, string>();
  private readonly passes: { over?: string }[] = [];
  private readonly startedAt = Date.now();
  private readonly queue: WorkQueue;

  constructor(
    private readonly context: Context,
    private readonly hosting: Pick<Hosting, "cluster" | "hold">,
  ) {
    this.queue = context.queue((key) => this.write(key), "hosted-configured");
  }

  review(): void {
    for (const { metadata } of this.context.cache(OwnCluster).values()) this.queue.addAfter(keyOf(metadata), GATHER_MS);
  }

  report(subject: string, problem: string | undefined): void {
    const text = problem && printable(problem, MAX_PROBLEM);
    if (this.problems.get(subject) === text) return;
    if (text === undefined) this.problems.delete(subject);
    else this.problems.set(subject, text);
    this.review();
  }

  awaitPasses(): (cluster: HostedCluster) => void {
    const pass: { over?: string } = {};
    this.passes.push(pass);
    return (cluster) => {
      pass.over = versionOf(cluster);
      this.review();
    };
  }

  private async write(key: string) {
    const cluster = this.context.cache(OwnCluster).get(key);
    const verdict = cluster && this.verdictOn(cluster);
    if (!verdict) return;
    const stored = findCondition(cluster, CONFIGURED);
    const wait = this.startedAt + REDISCOVER_MS - Date.now();
    if (wait > 0 && stored?.reason === FAILED && stored.observedGeneration === cluster.metadata.generation)
      return { requeueAfterMs: wait };
    const share = { manager: "berth-hosted", fields: {}, verdicts: { [CONFIGURED]: verdict } };
    return writeShare(this.context, OwnCluster, cluster, share, ({ reason }) => [FAILED, NOT_SERVED].includes(reason));
  }

  private verdictOn(cluster: HostedCluster): Verdict | undefined {
    const served = this.hosting.cluster()?.metadata.name;
    if (served !== cluster.metadata.name) {
      const message = `this namespace's controller serves ${served}; give each HostedCluster a namespace of its own`;
      return { ok: false, reason: NOT_SERVED, message };
    }
    const hold = this.hosting.hold();
    if (hold) return { ok: false, reason: hold.reason, message: hold.message };
    if (this.passes.some(({ over }) => over !== versionOf(cluster))) return undefined;
    const problems = [...this.problems].map(([subject, problem]) => `${subject}: ${problem}`).sort();
    if (problems.length > 0) return { ok: false, reason: FAILED, message: someOf(problems, "; ") };
    return { ok: true, reason: CONFIGURED, message: "the guest has all that the spec asks for" };
  }
}
