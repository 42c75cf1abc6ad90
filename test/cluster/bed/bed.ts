import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import type { V1Node, V1Pod } from "@kubernetes/client-node";
import { beforeEach, inject } from "vitest";
import type { Cluster } from "#sandbox/cluster";
import { scratchFolder } from "#sandbox/isolation";
import { API_ADDRESS } from "#sandbox/network";
import { run } from "#sandbox/process";
import { askForImages } from "../runner/image-service.js";
import { tool } from "../runner/tools.js";
import { Cgroup } from "./cgroup.js";
import { ControlPlane, type ControlPlaneOptions } from "./control-plane.js";
import { type KubeletOptions, KubeNode } from "./node.js";
import { POD_RANGE, SERVICE_RANGE } from "./node-config.js";

const LOG_LINES = 30;

export interface BedOptions extends ControlPlaneOptions {
  /** `false` spares a file that runs berth in no pod the wait for its images. */
  berthImages?: boolean;
}

/** One real cluster for a test file: `const bed = await useBed()` at its top. It has no nodes yet, and no berth. */
export async function useBed({ berthImages = true, ...options }: BedOptions = {}): Promise<Bed> {
  const [controlPlane, archives] = await Promise.all([
    ControlPlane.start(options),
    berthImages ? askForImages(inject("imageSocket")) : [],
  ]);
  const bed = new Bed(controlPlane, [inject("busyboxArchive"), ...archives]);
  // The sandbox routes between the nodes' pods. This setting belongs to its network namespace.
  writeFileSync("/proc/sys/net/ipv4/ip_forward", "1");
  beforeEach(({ onTestFailed }) => onTestFailed(async () => console.error(await bed.describe())));
  return bed;
}

export function isReady({ status }: V1Node | V1Pod): boolean {
  return status?.conditions?.some((condition) => condition.type === "Ready" && condition.status === "True") ?? false;
}

export class Bed {
  readonly cluster: Cluster;
  readonly nodes: KubeNode[] = [];
  readonly #cgroup = new Cgroup(inject("cgroup")).delegate().child(randomUUID()).create().delegate();
  readonly #env: NodeJS.ProcessEnv;

  constructor(
    readonly controlPlane: ControlPlane,
    private readonly imageArchives: string[],
  ) {
    this.cluster = controlPlane.cluster;
    const home = scratchFolder("home");
    this.#env = { KUBECONFIG: controlPlane.kubeconfig, HOME: home, XDG_CACHE_HOME: home, XDG_CONFIG_HOME: home };
  }

  /** A node with the images loaded. `wait: false` returns once its kubelet is started, and not when it is Ready. */
  async addNode(name: string, { wait = true, ...kubelet }: KubeletOptions & { wait?: boolean } = {}) {
    const { network } = this.cluster;
    const machine = await network.addNode(name);
    const node = new KubeNode(machine, this.controlPlane, this.#cgroup.child(name));
    const podSubnet = POD_RANGE.replace("0.0/16", `${this.nodes.push(node)}.0/24`);
    await network.host.ip(`route add ${podSubnet} via ${machine.managementAddress}`);
    await machine.ip(...[POD_RANGE, SERVICE_RANGE].map((range) => `route add ${range} via ${API_ADDRESS}`));
    await node.boot(podSubnet, this.imageArchives);
    await node.startKubelet(kubelet);
    if (wait) await this.ready(node);
    return node;
  }

  /** Waits until the node takes pods. */
  async ready({ name, services }: KubeNode): Promise<void> {
    const takesPods = async () => {
      const node = await this.cluster.client.request<V1Node>("GET", `/api/v1/nodes/${name}`);
      if (isReady(node) && !node.spec?.taints?.some(({ key }) => key === "node.kubernetes.io/not-ready")) return;
      throw new Error(`${name} is not ready: ${JSON.stringify(node.status?.conditions)}`);
    };
    await services.get("kubelet")!.until(takesPods, { timeoutMs: 120_000, intervalMs: 200 });
  }

  /** As the administrator. Gives the standard output, and throws if the command fails. */
  kubectl(...args: string[]): Promise<string> {
    return run([tool("kubectl"), ...args], { env: this.#env });
  }

  helm(...args: string[]): Promise<string> {
    return run([tool("helm"), ...args], { env: this.#env });
  }

  /** The pods of every namespace that match a label selector. */
  async pods(labelSelector = ""): Promise<V1Pod[]> {
    const query = { labelSelector };
    return (await this.cluster.client.request<{ items: V1Pod[] }>("GET", "/api/v1/pods", { query })).items;
  }

  /** What a failed test prints. */
  async describe(): Promise<string> {
    const logs = (await this.pods()).map(
      ({ metadata }) => `logs --namespace=${metadata?.namespace} ${metadata?.name} --tail=${LOG_LINES}`,
    );
    const commands = ["get nodes,pods --all-namespaces --output=wide", "events --all-namespaces --types=Warning"];
    const answers = [...commands, ...logs].map(
      async (command) => `--- ${command} ---\n${await this.kubectl(...command.split(" ")).catch(String)}`,
    );
    const services = [...this.controlPlane.services, ...this.nodes.flatMap((node) => [...node.services.values()])];
    const tails = services.map((service) => `--- ${service.name} ---\n${service.tail(LOG_LINES)}`);
    return [...tails, ...(await Promise.all(answers))].join("\n");
  }
}
