import { request } from "undici";
import type { Host } from "./host.js";
import type { Exit, Process } from "./process.js";

/** The controller or an agent. It can be stopped and started again; its address and its log carry on. */
export class Daemon {
  readonly url: string;
  #process: Process | undefined;
  #earlierLogs = "";

  constructor(
    readonly name: string,
    /** Who it is to the API server. */
    readonly user: string,
    private readonly host: Host,
    private readonly httpAddress: string,
    private readonly command: readonly string[],
    private readonly env?: NodeJS.ProcessEnv,
  ) {
    this.url = `http://${httpAddress}`;
  }

  /** The current run, or the last. */
  get process(): Process {
    if (!this.#process) throw new Error(`${this.name} has not been started`);
    return this.#process;
  }

  /** The output of every run so far. */
  get logs(): string {
    return this.#earlierLogs + (this.#process?.output ?? "");
  }

  /** Does not wait: follow it with `ready`. */
  start(): this {
    if (this.#process?.running) throw new Error(`${this.name} is already running`);
    this.#earlierLogs = this.logs;
    const command = [...this.command, `--http-address=${this.httpAddress}`];
    this.#process = this.host.spawn(command, { name: this.name, env: this.env });
    return this;
  }

  async ready(): Promise<this> {
    const check = async () => {
      const { status, body } = await this.get("/readyz");
      if (status !== 200) throw new Error(`${this.name} is not ready: ${body}`);
    };
    await this.process.until(check, { timeoutMs: 60_000 });
    return this;
  }

  stop(): Promise<Exit> {
    return this.process.stop();
  }

  kill(): Promise<Exit> {
    return this.process.kill();
  }

  async get(path: string): Promise<{ status: number; body: string }> {
    const { statusCode, body } = await request(this.url + path, { reset: true, headersTimeout: 10_000 });
    return { status: statusCode, body: await body.text() };
  }

  /** The sum of a metric's samples that have these labels; 0 if there are none. */
  async metric(name: string, labels: Record<string, string> = {}): Promise<number> {
    const wanted = Object.entries(labels).map(([label, value]) => `,${label}=${JSON.stringify(value)},`);
    let sum = 0;
    for (const line of (await this.get("/metrics")).body.split("\n")) {
      const [, found, pairs = "", value] = /^(\w+)(?:\{(.*)\})? (\S+)$/.exec(line) ?? [];
      if (found === name && wanted.every((pair) => `,${pairs},`.includes(pair))) sum += Number(value);
    }
    return sum;
  }
}
