import { join } from "node:path";
import { IPBlock, IPPool, NodeState, VirtualMachineNetworkConfig } from "#api/kinds";
import type { Client } from "#kube/client";
import { Lease, Namespace, Node as NodeKind } from "#kube/kinds";
import type { Kind, KubeObject, Ref } from "#kube/object";
import { parseKey, qualify } from "#kube/object";
import { ApiServer, type ApiServerOptions } from "./api-server.js";
import { clientOf } from "./client.js";
import { Daemon } from "./daemon.js";
import type { Host } from "./host.js";
import { BERTH_NAMESPACE, Identities, type Identity } from "./identities.js";
import { scratchFolder } from "./isolation.js";
import { type Guest, type GuestOptions, Network, type Node } from "./network.js";
import { applyObjects, type Manifest, parseManifests, readManifests } from "./objects.js";
import { nextPort } from "./ports.js";

export interface ClusterOptions extends ApiServerOptions {
  /** The package's deploy/ folder, for the CRDs and the RBAC. */
  deployFolder: string;
  /** `false` leaves out berth's CRDs. */
  crds?: boolean;
  /** Gives the path of a program's bundle. */
  bundle(this: void, program: "berth-controller" | "berth-agent"): string | Promise<string>;
}

export interface DaemonOptions {
  /** More flags. They override the defaults. */
  flags?: readonly string[];
  env?: NodeJS.ProcessEnv;
  /** `false` returns without waiting for /readyz. */
  wait?: boolean;
}

/** An API server, and the machines and berth programs around it. */
export class Cluster {
  /** The administrator's. */
  readonly client: Client;
  readonly identities: Identities;
  /** Every controller and agent so far, running or not. */
  readonly daemons: Daemon[] = [];
  readonly #machines: Host[] = [];
  // Kept, so that a program can be started while the API server is down.
  readonly #issued = new Map<string, Identity>();
  readonly #stateDirs = new WeakMap<Node, string>();

  static async start(options: ClusterOptions): Promise<Cluster> {
    const cluster = new Cluster(
      await ApiServer.start(options),
      await Network.open(),
      options.bundle,
      options.deployFolder,
    );
    await cluster.addNamespace(BERTH_NAMESPACE);
    if (options.crds !== false) await cluster.installCrds();
    return cluster;
  }

  private constructor(
    readonly api: ApiServer,
    readonly network: Network,
    private readonly bundle: ClusterOptions["bundle"],
    private readonly deployFolder: string,
  ) {
    this.client = clientOf(api);
    this.identities = new Identities(api, this.client, deployFolder);
  }

  /** berth's own, for a cluster that was started without them. */
  async installCrds(): Promise<void> {
    await Promise.all(readManifests(join(this.deployFolder, "crds")).map((crd) => this.apply(crd)));
  }

  /** Takes objects or YAML text. The namespace is `default` unless given. */
  apply<T extends Manifest>(...manifests: (T | string)[]): Promise<void> {
    const objects = manifests.flatMap((given) => (typeof given === "string" ? parseManifests(given) : [given]));
    return applyObjects(this.client, objects);
  }

  /** `key` is `namespace/name`, or a bare name in `default`. Throws if there is no such object. */
  async get<T extends KubeObject>(kind: Kind<T>, key: string): Promise<T> {
    const object = await this.client.get(kind, refOf(kind, key));
    if (!object) throw new Error(`there is no ${kind.kind} ${key}`);
    return object;
  }

  patch<T extends KubeObject>(kind: Kind<T>, key: string, mergePatch: object): Promise<T> {
    return this.client.patch(kind, refOf(kind, key), mergePatch);
  }

  delete(kind: Kind, key: string): Promise<void> {
    return this.client.delete(kind, refOf(kind, key));
  }

  async addNamespace(name: string, labels?: Record<string, string>): Promise<void> {
    await this.client.apply(Namespace, { metadata: { name, labels } });
  }

  /** A machine on the shared switch, and its Node object. */
  async addNode(name: string, labels?: Record<string, string>): Promise<Node> {
    const node = await this.network.addNode(name);
    this.#machines.push(node);
    await this.client.apply(NodeKind, { metadata: { name, labels: { "kubernetes.io/hostname": name, ...labels } } });
    return node;
  }

  async addGuest(options: GuestOptions): Promise<Guest> {
    const guest = await this.network.addGuest(options);
    this.#machines.push(guest);
    return guest;
  }

  /** Runs beside the API server, unless given a node to share the fate of. */
  async startController({ node, ...options }: DaemonOptions & { node?: Node } = {}): Promise<Daemon> {
    const identity = await this.#identity("controller", () => this.identities.controller());
    const others = this.daemons.filter(({ user }) => user === identity.user).length;
    const name = others === 0 ? "controller" : `controller ${others + 1}`;
    return this.#start(name, identity, node, [await this.bundle("berth-controller"), "--no-agent"], options);
  }

  async startAgent(node: Node, options: DaemonOptions = {}): Promise<Daemon> {
    const name = `agent on ${node.name}`;
    const identity = await this.#identity(name, () => this.identities.agent(node.name));
    const program = [
      await this.bundle("berth-agent"),
      `--node-name=${node.name}`,
      `--state-dir=${this.stateDir(node)}`,
    ];
    return this.#start(name, identity, node, program, options);
  }

  /** The `--state-dir` of the node's agent. */
  stateDir(node: Node): string {
    const folder = this.#stateDirs.get(node) ?? scratchFolder("state");
    this.#stateDirs.set(node, folder);
    return folder;
  }

  /** Removes every program, machine, Node and berth object, in a fraction of the time that a new cluster takes. */
  async reset(): Promise<void> {
    await Promise.all(this.daemons.splice(0).map((daemon) => daemon.kill()));
    await Promise.all(this.#machines.splice(0).map((machine) => machine.destroy()));
    await this.api.start();
    for (const kind of [VirtualMachineNetworkConfig, IPPool, IPBlock, NodeState, NodeKind, Lease] as Kind[]) {
      const objects = await this.client.list(kind, kind === Lease ? { namespace: BERTH_NAMESPACE } : {});
      await Promise.all(
        objects.map(({ metadata: { name, namespace } }) => this.client.delete(kind, { name, namespace })),
      );
    }
  }

  async #identity(name: string, issue: () => Promise<Identity>): Promise<Identity> {
    const identity = this.#issued.get(name) ?? (await issue());
    this.#issued.set(name, identity);
    return identity;
  }

  async #start(
    name: string,
    { user, kubeconfig }: Identity,
    node: Node | undefined,
    program: string[],
    { flags = [], env, wait = true }: DaemonOptions,
  ): Promise<Daemon> {
    const command = [process.execPath, ...program, `--kubeconfig=${kubeconfig}`, `--namespace=${BERTH_NAMESPACE}`];
    const address = `${node?.address ?? "127.0.0.1"}:${nextPort()}`;
    const daemon = new Daemon(name, user, node ?? this.network.host, address, [...command, ...flags], env).start();
    this.daemons.push(daemon);
    return wait ? daemon.ready() : daemon;
  }
}

function refOf(kind: Kind, key: string): Ref {
  return parseKey(kind.namespaced ? qualify(key) : key);
}
