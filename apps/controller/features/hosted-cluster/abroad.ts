import type { Client } from "#kube/client";
import { Informer } from "#kube/informer";
import type { KubeObject } from "#kube/object";
import { selectorsOf } from "#runtime/caches";
import type { Context, Watch } from "#runtime/feature";
import type { Abroad } from "./part.js";

export function abroad({ log, signal }: Context, cluster: string, client: Client): Abroad {
  const informers = new Map<Watch, Map<string | undefined, unknown>>();
  return {
    client,
    cache<T extends KubeObject>(watch: Watch<T>, namespace?: string) {
      const byNamespace = informers.get(watch) ?? new Map<string | undefined, unknown>();
      informers.set(watch, byNamespace);
      if (!byNamespace.has(namespace)) {
        const informer = new Informer(client, watch, { log: log.child({ cluster }), namespace, ...selectorsOf(watch) });
        byNamespace.set(namespace, informer);
        void informer.run(signal);
      }
      return byNamespace.get(namespace) as Informer<T>;
    },
  };
}
