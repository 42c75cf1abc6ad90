import { ApiError, isConflict } from "#kube/errors";
import { controllerOf, keyOf, type Ref } from "#kube/object";
import type { Context } from "#runtime/feature";
import { SiteWorkload } from "#sites/workload";
import { type Child, CHILD_KINDS, type ChildKind, isOurs, MANAGER, trim } from "./children.js";
import { isCurrent } from "./drift.js";
import { WORKLOAD_KEY } from "./names.js";
import { Problem } from "./problem.js";
import type { Wanted } from "./render.js";

/** No object has this version, so an apply that carries it can only create. */
const CREATE_ONLY = "1";
/** A watch that breaks can miss an object's whole life. */
const UNSEEN_MS = 10_000;

const idOf = (kind: ChildKind, key: string) => `${kind.plural}/${key}`;
export const outdated = (): ApiError => new ApiError(409, "the cache is behind");

/** Reads and writes children, and never touches an object that is not one. */
export class ChildStore {
  /** What was written and has not come back through a watch. */
  private readonly unseen = new Map<string, { child?: Child }>();

  constructor(
    private readonly context: Context,
    private readonly onChange: (kind: ChildKind, key: string, now?: Child, before?: Child) => void,
  ) {}

  start(): void {
    for (const kind of CHILD_KINDS) {
      this.context.on(kind, (key, now, before) => {
        this.unseen.delete(idOf(kind, key));
        this.onChange(kind, key, now, before);
      });
    }
  }

  get(kind: ChildKind, ref: Ref): Child | undefined {
    const key = keyOf(ref);
    return this.unseen.get(idOf(kind, key))?.child ?? this.context.cache(kind).get(key);
  }

  /** Writes the child if it differs. Throws a Problem if it cannot be had. */
  async keep(wanted: Wanted, workload: SiteWorkload, site: string): Promise<void> {
    const { kind, object } = wanted;
    try {
      const stored = this.get(kind, object.metadata) ?? (await this.create(wanted));
      if (!stored) return;
      if (!isOurs(stored, workload.metadata.name, site)) {
        const message = `The ${kind.kind} ${stored.metadata.name} is not this workload's. Delete it, or rename the workload.`;
        throw new Problem("NameTaken", message);
      }
      if (!stored.metadata.deletionTimestamp && !isCurrent(stored, object)) await this.update(wanted, stored, workload);
    } catch (error) {
      throw error instanceof ApiError && !isConflict(error) ? refusal(wanted, error) : error;
    }
  }

  /** Gives the object that is in the way, if one is. */
  private async create(wanted: Wanted): Promise<Child | undefined> {
    try {
      await this.apply(wanted, { resourceVersion: CREATE_ONLY });
      return undefined;
    } catch (error) {
      const live = isConflict(error) && (await this.context.client.get(wanted.kind, wanted.object.metadata));
      if (!live) throw error;
      return trim(live);
    }
  }

  private async update(wanted: Wanted, stored: Child, workload: SiteWorkload): Promise<void> {
    if (controllerOf(stored)?.uid !== workload.metadata.uid) await this.reclaim(wanted.kind, stored, workload);
    if ((stored.spec.clusterIP === "None") === (wanted.object.spec.clusterIP === "None"))
      return this.apply(wanted, { uid: stored.metadata.uid });
    // A Service cannot become or cease to be headless. Its deletion brings the next pass.
    await this.context.client.delete(wanted.kind, stored.metadata);
  }

  /** Whoever restored a child manages its fields too, so that berth could never remove one. */
  private async reclaim(kind: ChildKind, { metadata, applied }: Child, workload: SiteWorkload): Promise<void> {
    const { client } = this.context;
    // The garbage collector also takes owners off, when a workload is deleted with --cascade=orphan.
    const live = await client.get(SiteWorkload, workload.metadata);
    if (!live || live.metadata.uid !== workload.metadata.uid || live.metadata.deletionTimestamp) throw outdated();
    const fieldsV1: unknown = applied
      ? JSON.parse(applied)
      : { "f:metadata": { "f:labels": { [`f:${WORKLOAD_KEY}`]: {} } } };
    const entry = {
      manager: MANAGER,
      operation: "Apply",
      apiVersion: kind.apiVersion,
      fieldsType: "FieldsV1",
      fieldsV1,
    };
    const ownerReferences = metadata.ownerReferences?.filter(({ controller }) => !controller);
    await client.patch(kind, metadata, {
      metadata: { resourceVersion: metadata.resourceVersion, ownerReferences, managedFields: [entry] },
    });
  }

  private async apply({ kind, object }: Wanted, precondition: { uid?: string; resourceVersion?: string }) {
    const key = keyOf(object.metadata);
    const id = idOf(kind, key);
    const write: { child?: Child } = {};
    this.unseen.set(id, write);
    try {
      const body = { ...object, metadata: { ...object.metadata, ...precondition } };
      write.child = trim(await this.context.client.apply(kind, body, { manager: MANAGER }));
    } catch (error) {
      this.unseen.delete(id);
      throw error;
    }
    setTimeout(() => {
      if (this.unseen.get(id) !== write) return;
      this.unseen.delete(id);
      const cached = this.context.cache(kind).get(key);
      if (cached?.metadata.resourceVersion !== write.child?.metadata.resourceVersion)
        this.onChange(kind, key, cached, write.child);
    }, UNSEEN_MS).unref();
  }
}

function refusal({ kind, object }: Wanted, { message }: ApiError): Problem {
  const { name, namespace } = object.metadata;
  const remedy = /immutable|updates to statefulset spec/.test(message)
    ? `. Undo the edit, or have it made anew: kubectl delete ${kind.plural} -n ${namespace} ${name} --cascade=orphan`
    : "";
  return new Problem("Refused", `The API server refuses the ${kind.kind}: ${message}${remedy}`);
}
