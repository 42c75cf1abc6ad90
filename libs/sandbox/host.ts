import { assertIsolated } from "./isolation.js";
import { Process, type ProcessOptions } from "./process.js";

/** Somewhere to run programs: the sandbox itself, or a machine in it. */
export class Host {
  readonly #processes = new Set<Process>();

  constructor(
    readonly name: string,
    /** Keeps the machine's namespaces alive. Without one, programs run beside the caller. */
    private readonly anchor?: Process,
  ) {
    assertIsolated();
  }

  /** Names this host's network namespace to `ip link ... netns`. */
  get netns(): number {
    return this.anchor?.pid ?? process.pid;
  }

  spawn(command: readonly string[], options?: ProcessOptions): Process {
    const enter = this.anchor ? ["nsenter", `--target=${this.anchor.pid}`, "--net", "--mount", "--uts", "--"] : [];
    const started = new Process([...enter, ...command], { name: `${command[0]} on ${this.name}`, ...options });
    this.#processes.add(started);
    void started.exited.then(() => this.#processes.delete(started));
    return started;
  }

  /** Runs a program to its end, and gives its output. Throws if it fails. */
  run(...command: string[]): Promise<string> {
    return this.spawn(command).result();
  }

  /** Runs `ip` commands in order, as in `ip("link set br0 down", "link set br0 up")`. */
  ip(...commands: string[]): Promise<string> {
    const batch = this.spawn(["ip", "-batch", "-"], { name: `ip ${commands.join("; ")} on ${this.name}` });
    batch.child.stdin.end(`${commands.join("\n")}\n`);
    return batch.result();
  }

  async killProcesses(): Promise<void> {
    await Promise.all([...this.#processes].map((running) => running.kill()));
  }

  async destroy(): Promise<void> {
    await this.killProcesses();
    if (!this.anchor?.running) return;
    // The kernel clears an abandoned namespace in its own time; until then its cables would carry frames.
    await this.ip("link set group default down");
    await this.anchor.kill();
  }
}

const BOOT = `set -e
mount -t sysfs sysfs /sys
ip link set lo up
echo booted
exec cat`;

/** Makes a machine's network, mount and UTS namespaces, and gives the process that holds them. */
export async function bootMachine(name: string): Promise<Process> {
  assertIsolated();
  const anchor = new Process(["unshare", "--net", "--mount", "--uts", "sh", "-c", BOOT], { name });
  await anchor.printed("booted");
  return anchor;
}
