import pMap from "p-map";
import { digest } from "#api/names";
import type { Client } from "#kube/client";
import { messageOf } from "#kube/errors";
import { CustomResourceDefinition, Namespace } from "#kube/kinds";
import { groupOf, type Kind, keyOf, type Ref } from "#kube/object";
import { Unreachable } from "#remote/remote-cluster";
import { MANAGED_LABEL } from "../part.js";
import type { Contests } from "./contests.js";
import type { Discovery } from "./discovery.js";
import type { Inventory, Item } from "./inventory.js";
import { describeRepair, sealOf } from "./ownership.js";
import type { Seals } from "./seals.js";
import { familyOf, type Manifest, type Source } from "./wanted.js";
import { causeOf, write } from "./write.js";

const AT_ONCE = { concurrency: 8 };
/** Other objects need these to exist. */
const FOUNDATIONS = new Set([Namespace.kind, CustomResourceDefinition.kind]);
/** Deleting one of these would take the guest's users' data with it. */
const NEVER_PRUNED = new Set([...FOUNDATIONS, "PersistentVolume", "PersistentVolumeClaim"]);

/** The spec changed, or work was stopped, in the middle of a pass. */
export class Superseded extends Error {}

export interface Tools {
  /** Throws Superseded instead of writing for a spec that no longer holds. */
  client: Client;
  discovery: Discovery;
  inventory: Inventory;
  seals: Seals;
  contests: Contests;
  onContest(this: void, key: string, what: string): void;
}

interface Wish {
  source: Source;
  object: Manifest;
}

const keyFor = (kind: Kind, ref: Ref) => `${[kind.kind, groupOf(kind)].filter(Boolean).join(".")} ${keyOf(ref)}`;

/** Brings the guest into line with the sources, once. What fails is noted, and stops nothing else. */
export class Pass {
  /** The first for each source. */
  readonly problems = new Map<string, string>();
  /** Whether a problem may end with no change to any source. */
  shouldRetry = false;
  private readonly failedFamilies = new Set<string>();
  private readonly claims = new Map<string, Source>();

  constructor(private readonly tools: Tools) {}

  async run(sources: Source[]): Promise<void> {
    const wishes = sources.flatMap((source) => this.read(source));
    await this.keepAll(wishes.filter(({ object }) => FOUNDATIONS.has(object.kind)));
    await this.keepAll(wishes.filter(({ object }) => !FOUNDATIONS.has(object.kind)));
    const { inventory, seals } = this.tools;
    await pMap([...inventory.items], ([key, item]) => this.prune(key, item), AT_ONCE);
    seals.keepOnly([...inventory.items.values()].map(({ kind }) => kind));
  }

  private read(source: Source): Wish[] {
    try {
      return source.read().map((object) => ({ source, object }));
    } catch (error) {
      this.fail(source, messageOf(error));
      return [];
    }
  }

  private async keepAll(wishes: Wish[]): Promise<void> {
    const claimed: { wish: Wish; key: string; item: Item }[] = [];
    for (const wish of wishes)
      await this.attempt(wish, async () => claimed.push({ wish, ...(await this.claim(wish)) }));
    await this.tools.inventory.saveIfGrown();
    await pMap(claimed, ({ wish, key, item }) => this.attempt(wish, () => this.keep(wish, key, item)), AT_ONCE);
  }

  private async claim({ source, object }: Wish): Promise<{ key: string; item: Item }> {
    const { discovery, inventory, seals } = this.tools;
    const kind = await discovery.kindOf(object);
    const { name, namespace } = object.metadata;
    const ref = { name, namespace: kind.namespaced ? namespace || "default" : undefined };
    const key = keyFor(kind, ref);
    const rival = this.claims.get(key);
    if (rival) throw new Error(rival === source ? "it is given twice" : `${rival.name} gives it too`);
    seals.watch(kind);
    this.claims.set(key, source);
    const item = { ...inventory.items.get(key), family: familyOf(source), kind, ref };
    inventory.items.set(key, item);
    return { key, item };
  }

  private async keep({ source, object }: Wish, key: string, item: Item): Promise<void> {
    const { client, discovery, seals, contests, onContest } = this.tools;
    const { kind, ref } = item;
    const labels = { ...object.metadata.labels, [MANAGED_LABEL]: "true" };
    const wanted = { ...object, metadata: { ...object.metadata, ...ref, labels } };
    const wantedDigest = digest(JSON.stringify(wanted));
    const wasApplied = item.digest === wantedDigest;
    if (wasApplied && seals.get(kind, ref) === item.seal) return;
    // The cache may be behind, even on berth's own last write.
    const before = await client.get(kind, ref);
    if (wasApplied && before && sealOf(before) === item.seal) return;

    const after = await write(client, kind, wanted, source.replaceable ? before : undefined);
    Object.assign(item, { digest: wantedDigest, seal: sealOf(after) });
    if (kind.kind === CustomResourceDefinition.kind) discovery.expectNewKinds();
    if (!wasApplied) return;
    const what = describeRepair(before, after);
    if (contests.repaired(key, what, Date.now())) onContest(key, what);
  }

  private async prune(key: string, { family, kind, ref }: Item): Promise<void> {
    if (this.claims.has(key) || this.failedFamilies.has(family)) return;
    const { client, inventory, contests } = this.tools;
    try {
      const live = NEVER_PRUNED.has(kind.kind) ? undefined : await client.get(kind, ref);
      if (live?.metadata.labels?.[MANAGED_LABEL] === "true")
        await client.delete(kind, { ...ref, uid: live.metadata.uid });
      inventory.items.delete(key);
      contests.forget(key);
    } catch (error) {
      this.survive(error);
      this.problems.set(`pruning ${key}`, causeOf(error, kind.kind));
    }
  }

  private async attempt({ source, object }: Wish, work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.survive(error);
      this.fail(source, `${object.kind} ${keyOf(object.metadata)}: ${causeOf(error, object.kind)}`);
    }
  }

  private survive(error: unknown): void {
    if (error instanceof Unreachable || error instanceof Superseded) throw error;
    this.shouldRetry = true;
  }

  private fail(source: Source, problem: string): void {
    this.failedFamilies.add(familyOf(source));
    // Not the first to arrive, which would differ from pass to pass.
    const other = this.problems.get(source.name);
    if (other === undefined || problem < other) this.problems.set(source.name, problem);
  }
}
