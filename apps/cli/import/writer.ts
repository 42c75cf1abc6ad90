import pMap from "p-map";
import { VirtualMachineNetworkConfig as Claim } from "#api/kinds";
import type { Client } from "#kube/client";
import { ApiError, isConflict } from "#kube/errors";
import type { Ref } from "#kube/object";
import { sameJson } from "#kube/same";
import { progress } from "../output.js";

const CONCURRENCY = 16;
const MAX_TRIES = 8;

/** One object cannot be imported. The others can. */
export class Refusal extends Error {}

/** Whether an error is about one object, and not about the cluster or the connection. */
export const isRefusal = (error: unknown): error is Error =>
  error instanceof Refusal || (error instanceof ApiError && [400, 403, 404, 409, 413, 422].includes(error.code));

export async function forEach<T>(what: string, items: T[], work: (item: T) => Promise<void>): Promise<void> {
  let done = 0;
  await pMap(items, (item) => work(item).then(() => progress(what, ++done, items.length)), {
    concurrency: CONCURRENCY,
  });
}

/** Writes claims by compare-and-swap, since the controller may be editing them too. */
export class ClaimWriter {
  readonly counts = { created: 0, updated: 0, deleted: 0, unchanged: 0, failed: 0 };

  constructor(
    private readonly client: Client,
    private readonly onRefusal: (ref: Ref, message: string) => void,
  ) {}

  get summary(): string {
    const parts = Object.entries(this.counts).flatMap(([what, count]) => (count > 0 ? `${count} ${what}` : []));
    return parts.join(", ") || "none";
  }

  /** `decide` gives what the claim should be, or undefined to have none. Resolves to what it then is. */
  async write(ref: Ref, listed: Claim | undefined, decide: (existing?: Claim) => Claim | undefined) {
    for (let tries = 1, existing = listed; ; tries++) {
      try {
        const wanted = decide(existing);
        this.counts[await this.change(existing, wanted)]++;
        return wanted;
      } catch (error) {
        if (!isRefusal(error)) throw error;
        if (!isConflict(error) || tries === MAX_TRIES) {
          this.counts.failed++;
          this.onRefusal(ref, error.message);
          return existing;
        }
        existing = await this.client.get(Claim, ref);
      }
    }
  }

  private async change(existing: Claim | undefined, wanted: Claim | undefined) {
    if (sameJson([existing?.spec, existing?.metadata.labels], [wanted?.spec, wanted?.metadata.labels]))
      return "unchanged";
    if (wanted) await (existing ? this.client.replace(Claim, wanted) : this.client.create(Claim, wanted));
    else if (existing) await this.client.delete(Claim, existing.metadata);
    return wanted ? (existing ? "updated" : "created") : "deleted";
  }
}
