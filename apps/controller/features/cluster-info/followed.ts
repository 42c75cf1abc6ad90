import { Informer } from "#kube/informer";
import { type Kind, type KubeObject, keyOf, type Ref } from "#kube/object";
import type { Context } from "#runtime/feature";

/** One object, kept current. It is not among the shared caches, so its trouble does not make the controller unready. */
export class Followed<T extends KubeObject> {
  private readonly informer: Informer<T>;

  constructor(
    { client, log, signal }: Pick<Context, "client" | "log" | "signal">,
    private readonly kind: Kind<T>,
    readonly ref: Ref,
    onChange: () => void,
  ) {
    const scope = { namespace: ref.namespace, fieldSelector: `metadata.name=${ref.name}` };
    this.informer = new Informer(client, kind, { ...scope, log, onHealth: onChange });
    this.informer.onChange(onChange);
    void this.informer.run(signal);
  }

  get health() {
    return this.informer.health;
  }

  /** As it was last seen. */
  get object(): T | undefined {
    return this.informer.get(keyOf(this.ref));
  }

  /** Undefined if there is no such object. Throws if that is not known. */
  read(): T | undefined {
    const { health } = this.informer;
    if (health.state === "broken")
      throw new Error(`cannot read the ${this.kind.kind} ${keyOf(this.ref)}: ${health.cause}`);
    return this.object;
  }
}
