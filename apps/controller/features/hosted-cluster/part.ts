import type { HostedCluster } from "#api/hosted-kinds";
import type { Client } from "#kube/client";
import type { Informer } from "#kube/informer";
import type { KubeObject } from "#kube/object";
import type { Context, Needs, Watch } from "#runtime/feature";
import type { Hold } from "./gate.js";

/** On what berth makes in the guest, with the value "true". */
export const MANAGED_LABEL = "berth.dev/managed";

/** One job of the feature. `--hosted-parts` selects by name. */
export interface Part {
  name: string;
  /** All `local`, since a process has rights only in its HostedCluster's namespace. */
  home: Needs;
  guest: Needs;
  /** All `local`, which there is the machines' namespace. */
  infra?: Needs;
  start(hosting: Hosting): void;
}

/** The guest or the infrastructure cluster. While it is down, requests fail at once. */
export interface Abroad {
  client: Client;
  /**
   * The informer that all parts share for this watch and namespace, started by the first call. It is empty until
   * `hasSynced`. Parts that pass the same constant share one.
   */
  cache<T extends KubeObject>(this: void, watch: Watch<T>, namespace?: string): Informer<T>;
}

export interface Hosting {
  /** The management cluster. Give every queue a name of its own. */
  context: Context;
  guest: Abroad;
  /** The management cluster, unless `--infra-kubeconfig` names another. */
  infra: Abroad;
  /** The HostedCluster that this process serves, if there is one. */
  cluster(this: void): HostedCluster | undefined;
  /** The same, but undefined while it is being deleted, is paused or is at another release. Ask before each write. */
  active(this: void): HostedCluster | undefined;
  /** Why `active` gives nothing. */
  hold(this: void): Hold | undefined;
  /** Calls `listener` now, then when the spec, the answer of `active` or the release's images change. */
  onChange(this: void, listener: () => void): void;
  /** A component's image in the current release. Throws an error that says what to add. */
  image(this: void, component: string): string;
  /** Shows a problem in the condition Configured, until `subject`, such as "drainer node-a", is reported without one. */
  report(this: void, subject: string, problem?: string): void;
  /** Configured then waits, for each generation, until the function that this gives has been called with it. */
  awaitPasses(this: void): (cluster: HostedCluster) => void;
}
