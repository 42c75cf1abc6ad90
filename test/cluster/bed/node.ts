import { randomBytes } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { scratchFolder } from "#sandbox/isolation";
import type { Node } from "#sandbox/network";
import type { Process } from "#sandbox/process";
import { tool } from "../runner/tools.js";
import type { Cgroup } from "./cgroup.js";
import type { ControlPlane } from "./control-plane.js";
import { bootScript, cniConfig, containerdConfig, kubeletConfig, proxyConfig } from "./node-config.js";

export interface KubeletOptions {
  /** The bootstrap token. The default one's client certificates are approved at once. */
  token?: string;
  /** Fields of the KubeletConfiguration, such as `serverTLSBootstrap`. */
  config?: object;
  flags?: readonly string[];
}

/** A sandbox machine that runs containerd, kube-proxy and a kubelet, with its own processes, cgroups, /etc and /var. */
export class KubeNode {
  /** The latest of each, by name. */
  readonly services = new Map<string, Process>();
  readonly #folder = scratchFolder("node");
  readonly #system: Cgroup;
  #init!: Process;

  constructor(
    /** Its cables, its `br0` and its guests. */
    readonly machine: Node,
    private readonly controlPlane: ControlPlane,
    private readonly cgroup: Cgroup,
  ) {
    this.#system = cgroup.create().child("system").create();
  }

  get name(): string {
    return this.machine.name;
  }

  /** Starts all but the kubelet. */
  async boot(podSubnet: string, imageArchives: readonly string[]): Promise<void> {
    const { authority, kubeconfig } = this.controlPlane;
    const files = {
      "machine-id": `${randomBytes(16).toString("hex")}\n`,
      "resolv.conf": "",
      "containerd/config.toml": containerdConfig,
      "kubernetes/ca.crt": readFileSync(authority, "utf8"),
      "kubernetes/cni/pods.conflist": JSON.stringify(cniConfig(podSubnet)),
      "kubernetes/manifests/.keep": "",
      "kubernetes/proxy.json": JSON.stringify({ ...proxyConfig, clientConnection: { kubeconfig } }),
    };
    for (const [path, content] of Object.entries(files)) write(join(this.#folder, "etc", path), content);

    const unshare = "unshare --cgroup --pid --fork --kill-child --mount-proc".split(" ");
    const script = bootScript(this.cgroup.mountCommands());
    this.#init = this.#spawnIn(this.cgroup, "init", [...unshare, "sh", "-c", script, "init", this.name, this.#folder]);
    await this.#init.printed("booted");
    this.cgroup.moveProcessesTo(this.#system);
    this.cgroup.delegate();

    await this.#startService("containerd").printed("containerd successfully booted");
    this.#startService("kube-proxy", "--config=/etc/kubernetes/proxy.json");
    for (const archive of imageArchives) await this.ctr("images", "import", archive);
  }

  /** Starts or restarts the kubelet, which joins by TLS bootstrap unless it has a certificate already. */
  async startKubelet({ token, config, flags = [] }: KubeletOptions = {}): Promise<void> {
    await this.services.get("kubelet")?.kill();
    this.writeFile("/etc/kubernetes/kubelet.json", JSON.stringify({ ...kubeletConfig, ...config }));
    this.#startService(
      "kubelet",
      "--config=/etc/kubernetes/kubelet.json",
      `--bootstrap-kubeconfig=${this.controlPlane.bootstrapKubeconfig(token)}`,
      "--kubeconfig=/etc/kubernetes/kubelet.conf",
      `--node-ip=${this.machine.managementAddress}`,
      ...flags,
    );
  }

  /** Runs a program where the kubelet runs. */
  spawn(command: readonly string[]): Process {
    const { pid } = this.#init;
    const enter = ["nsenter", `--target=${pid}`, "--mount", "--cgroup", `--pid=/proc/${pid}/ns/pid_for_children`];
    // nsenter forks, and its child would survive it.
    return this.#spawnIn(this.#system, basename(command[0]!), [...enter, "setpriv", "--pdeathsig=KILL", ...command]);
  }

  run(...command: string[]): Promise<string> {
    return this.spawn(command).result();
  }

  /** containerd's client, on the kubelet's images and containers. */
  ctr(...args: string[]): Promise<string> {
    return this.run("ctr", "--namespace=k8s.io", ...args);
  }

  /** Writes a file of the node's own, such as a static pod in /etc/kubernetes/manifests. */
  writeFile(path: `/${"etc" | "run" | "var/lib"}/${string}`, content: string): void {
    write(`/proc/${this.#init.pid}/root${path}`, content);
  }

  #startService(name: string, ...flags: string[]): Process {
    const service = this.spawn([tool(name), ...flags]);
    this.services.set(name, service);
    return service;
  }

  /** The shell holds the command back until it is in the cgroup. */
  #spawnIn(cgroup: Cgroup, name: string, command: readonly string[]): Process {
    const held = ["sh", "-c", 'read -r _ && exec "$@"', name, ...command];
    const started = this.machine.spawn(held, { name: `${name} on ${this.name}` });
    cgroup.add(started.pid);
    started.child.stdin.write("\n");
    return started;
  }
}

function write(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}
