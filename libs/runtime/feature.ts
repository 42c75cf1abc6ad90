import type { Logger } from "pino";
import type { Client } from "#kube/client";
import type { Events } from "#kube/events";
import type { Informer, Listener } from "#kube/informer";
import type { Kind, KubeObject } from "#kube/object";
import type { Reconcile, WorkQueue } from "#kube/queue";
import type { Flags, Values } from "./flags.js";
import type { Metric, Report } from "./metrics.js";

/** A kind to cache. It implies permission to get, list and watch. */
export interface Watch<T extends KubeObject = KubeObject> extends Kind<T> {
  /** Only in berth's own namespace. */
  local?: boolean;
  labelSelector?: string;
  fieldSelector?: string;
  /** Only objects of this name. */
  name?: string;
  /** Not listed until a feature calls `fill`, so that those who do not use it pay no memory. Empty until then. */
  lazy?: boolean;
  /** The feature starts without this kind's CRD, and sees its objects once that is installed. */
  optional?: boolean;
}

export interface Permission {
  kind: Kind;
  verbs: ("get" | "list" | "watch" | "create" | "update" | "patch" | "delete" | "approve" | "bind" | "escalate")[];
  subresource?: "status" | "finalizers" | "log" | "approval" | "eviction";
  /** Only objects of this name. */
  name?: string;
  /** Only in berth's own namespace. */
  local?: boolean;
}

export interface Needs {
  watches: Watch[];
  permissions: Permission[];
}

/** Something that several features share. It starts with the first that asks for it. */
export interface Service<T = unknown> extends Needs {
  name: string;
  start(context: Context): T;
}

export interface Context {
  log: Logger;
  /** Refuses to write once this process has stopped leading. */
  client: Client;
  events: Events;
  namespace: string;
  /** Aborts when this process stops leading. */
  signal: AbortSignal;
  /** The filled cache of a declared watch. */
  cache<T extends KubeObject>(
    this: void,
    watch: Watch<T>,
  ): Pick<Informer<T>, "get" | "values" | "size" | "health" | "kind">;
  /** Starts a lazy watch, and resolves once its cache is filled. */
  fill(watch: Watch): Promise<void>;
  /** Calls `listener` for each object there is, then for every change. */
  on<T extends KubeObject>(watch: Watch<T>, listener: Listener<T>): void;
  /** A queue with the feature's worker count. Give a name to any after the first. */
  queue(reconcile: Reconcile, name?: string): WorkQueue;
  use<T>(service: Service<T>): T;
  /** Whether the feature of this name is on. */
  runs(this: void, name: string): boolean;
  collect<Label extends string>(metric: Metric<Label>, read: (report: Report<Label>) => void): void;
  dump(read: () => unknown): void;
}

/** One named controller. Its flags, its line in `--help` and its RBAC all derive from this. */
export interface Feature<F extends Flags = Flags, Standing = unknown> extends Needs {
  name: string;
  aliases?: string[];
  description: string;
  offByDefault?: boolean;
  /** It needs permissions that DHCP alone does not justify, so the chart and the manifests leave it off until asked. */
  privileged?: boolean;
  workers: number;
  flags?: F;
  services?: Service[];
  /** What it needs in other clusters, by their part. There, `local` means the one namespace that it works in. */
  abroad?: Record<string, Needs>;
  /** Errors in its flags that count only when it is on, such as a missing one. */
  check?(options: Partial<Values<F>>): string[];
  /** A feature that the flags leave nothing to do is not started, and needs no permissions. */
  isWanted?(options: Values<F>): boolean;
  /** Runs once in every replica, leading or not, with a context that lasts as long as the process. */
  stand?(context: Context, options: Values<F>): Standing;
  start(context: Context, options: Values<F>, standing: Standing): void;
}

export const defineFeature = <F extends Flags, Standing>(feature: Feature<F, Standing>): Feature<F, Standing> =>
  feature;

export const allOf = (needs: Needs[]): Needs => ({
  watches: needs.flatMap(({ watches }) => watches),
  permissions: needs.flatMap(({ permissions }) => permissions),
});

/** What a feature needs, with what its services need. */
export const needsOf = ({ services = [], ...own }: Feature): Needs => allOf([own, ...services]);

/** The permission that a watch implies. */
export const permissionToWatch = (kind: Watch): Permission => ({
  kind,
  local: kind.local,
  name: kind.name,
  verbs: ["get", "list", "watch"],
});
