import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import type { PoolOptions, PoolRunnerInitializer, PoolWorker, WorkerRequest } from "vitest/node";
import { isolated } from "../../../libs/sandbox/isolation.js";

/** Runs each test file in private namespaces of its own, which end with it. */
export const sandboxPool: PoolRunnerInitializer = {
  name: "sandbox",
  createPoolWorker: (options) => new SandboxWorker(options),
};

class SandboxWorker implements PoolWorker {
  readonly name = "sandbox";
  #child!: ChildProcess;
  #exited!: Promise<unknown>;

  constructor(private readonly options: PoolOptions) {}

  async start(): Promise<void> {
    const { distPath, env } = this.options;
    const [execPath, ...execArgv] = isolated([process.execPath, ...this.options.execArgv]);
    this.#child = fork(join(distPath, "workers/forks.js"), {
      execPath,
      execArgv,
      env,
      stdio: ["ignore", "inherit", "inherit", "ipc"],
      serialization: "advanced",
    });
    this.#exited = once(this.#child, "exit");
    await once(this.#child, "spawn");
  }

  async stop(): Promise<void> {
    this.#child.kill("SIGKILL");
    await this.#exited;
  }

  on(event: string, listener: (argument: unknown) => void): void {
    this.#child.on(event, listener);
  }

  off(event: string, listener: (argument: unknown) => void): void {
    this.#child.off(event, listener);
  }

  send(message: WorkerRequest): void {
    this.#child.send(message);
  }

  deserialize(data: unknown): unknown {
    return data;
  }
}
