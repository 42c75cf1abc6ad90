import type { Logger } from "pino";
import type { Client } from "#kube/client";
import { Informer } from "#kube/informer";
import { type Kind, type KubeObject, keyOf, type Ref } from "#kube/object";
import { MANAGED_LABEL } from "../part.js";
import { sealOf } from "./ownership.js";

/** Each watch holds one of the connection's 64 sockets, and the other parts need some too. */
const MAX_KINDS = 40;

type Sealed = KubeObject & { seal?: string };

function trim(object: KubeObject): Sealed {
  const { name, namespace, uid, resourceVersion } = object.metadata;
  return { metadata: { name, namespace, uid, resourceVersion }, seal: sealOf(object) };
}

const idOf = ({ apiVersion, plural }: Kind) => `${apiVersion}/${plural}`;

/** Watches berth's objects in the guest, and keeps only the seal of each. */
export class Seals {
  private readonly watches = new Map<string, { informer: Informer<Sealed>; stop: AbortController }>();

  constructor(
    private readonly client: Client,
    private readonly log: Logger,
    signal: AbortSignal,
    private readonly onChange: () => void,
  ) {
    signal.addEventListener("abort", () => this.keepOnly([]));
  }

  get(kind: Kind, ref: Ref): string | undefined {
    return this.watches.get(idOf(kind))?.informer.get(keyOf(ref))?.seal;
  }

  watch(kind: Kind): void {
    if (this.watches.has(idOf(kind))) return;
    if (this.watches.size >= MAX_KINDS) throw new Error(`berth keeps at most ${MAX_KINDS} kinds in a guest`);
    const stop = new AbortController();
    const options = { log: this.log, labelSelector: `${MANAGED_LABEL}=true` };
    const informer = new Informer<Sealed>(this.client, { ...kind, trim }, options);
    informer.onChange((_key, now, before) => now?.seal !== before?.seal && this.onChange());
    // An object that was deleted before the first list gives no event.
    void informer.synced.then(this.onChange);
    void informer.run(stop.signal);
    this.watches.set(idOf(kind), { informer, stop });
  }

  keepOnly(kinds: Kind[]): void {
    const wanted = new Set(kinds.map(idOf));
    for (const [id, { stop }] of this.watches) {
      if (wanted.has(id)) continue;
      stop.abort();
      this.watches.delete(id);
    }
  }
}
