import { HostedCluster } from "#api/hosted-kinds";
import { Secret } from "#kube/kinds";
import { type Kind, ownedBy, type Ref } from "#kube/object";
import { encode, textOf } from "#kube/secret-data";
import type { Context } from "#runtime/feature";

/** A Secret, because it holds digests of Secrets. */
export const INVENTORY = "berth-inventory";

export interface Item {
  family: string;
  kind: Kind;
  ref: Ref;
  /** Of what was last applied. */
  digest?: string;
  /** Of the object just after that. */
  seal?: string;
}

/** What berth has put in the guest. It is kept at home, so that the guest's users cannot choose what is pruned. */
export class Inventory {
  private stored?: Map<string, string>;

  private constructor(
    private readonly context: Context,
    readonly owner: HostedCluster,
    readonly items: Map<string, Item>,
  ) {
    this.stored = this.snapshot();
  }

  static async load(context: Context, owner: HostedCluster): Promise<Inventory> {
    const secret = await context.client.get(Secret, { namespace: context.namespace, name: INVENTORY });
    const isOwn = secret?.metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid);
    try {
      const text = isOwn ? textOf(secret, "items") : "[]";
      return new Inventory(context, owner, new Map(JSON.parse(text) as [string, Item][]));
    } catch {
      throw new Error(`the Secret ${INVENTORY} is damaged; delete it`);
    }
  }

  /** Call it when the Secret has been deleted. */
  lost(): void {
    this.stored = undefined;
  }

  /** Before objects are made, so that a crash cannot leave one that is never pruned. */
  async saveIfGrown(): Promise<void> {
    if ([...this.items.keys()].some((key) => !this.stored?.has(key))) await this.save();
  }

  async save(): Promise<void> {
    const now = this.snapshot();
    if (now.size === this.stored?.size && [...now].every(([key, item]) => this.stored?.get(key) === item)) return;
    const { client, namespace } = this.context;
    await client.apply(Secret, {
      metadata: { name: INVENTORY, namespace, ownerReferences: ownedBy(HostedCluster, this.owner) },
      data: encode({ items: JSON.stringify([...this.items]) }),
    });
    this.stored = now;
  }

  private snapshot(): Map<string, string> {
    return new Map([...this.items].map(([key, item]) => [key, JSON.stringify(item)]));
  }
}
