import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { basename } from "node:path";
import { eventually, type Patience } from "./eventually.js";
import { searchPath } from "./tools.js";

const KEPT_CHARACTERS = 8 << 20;

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface ProcessOptions {
  /** What messages call it; the command's file name unless given. */
  name?: string;
  env?: NodeJS.ProcessEnv;
  /** Kills it. */
  signal?: AbortSignal;
}

/** A child process whose output is kept. */
export class Process {
  readonly name: string;
  readonly child: ChildProcessWithoutNullStreams;
  readonly exited: Promise<Exit>;
  /** Both streams, in the order of arrival. */
  output = "";
  stdout = "";
  readonly #ended = new AbortController();

  constructor(
    [command = "", ...args]: readonly string[],
    { name = basename(command), env, signal }: ProcessOptions = {},
  ) {
    this.name = name;
    this.child = spawn(command, args, {
      env: { ...process.env, PATH: searchPath(), ...env },
      signal,
      killSignal: "SIGKILL",
    });
    this.child.stdout.setEncoding("utf8").on("data", (text: string) => {
      this.stdout = append(this.stdout, text);
      this.output = append(this.output, text);
    });
    this.child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.output = append(this.output, text);
    });
    this.child.on("error", (error) => {
      this.output += error.message;
    });
    // Writing to a process that has ended is reported by its exit.
    this.child.stdin.on("error", () => {});
    this.exited = new Promise((resolve) => {
      this.child.on("close", (code, signal) => {
        this.#ended.abort(new Error(`${name} ended with ${signal ?? `status ${code}`}:\n${this.tail()}`));
        resolve({ code, signal });
      });
    });
  }

  get pid(): number {
    if (this.child.pid === undefined) throw new Error(`${this.name} could not be started`);
    return this.child.pid;
  }

  get running(): boolean {
    return !this.#ended.signal.aborted;
  }

  tail(lines = 40): string {
    return this.output.trimEnd().split("\n").slice(-lines).join("\n");
  }

  /** Like `eventually`, but fails at once, with the last output, if the process ends. */
  until<T>(attempt: () => T | Promise<T>, patience?: Patience): Promise<T> {
    return eventually(attempt, { ...patience, signal: this.#ended.signal });
  }

  async printed(pattern: RegExp | string, patience?: Patience): Promise<void> {
    const check = () => {
      if (typeof pattern === "string" ? this.output.includes(pattern) : pattern.test(this.output)) return;
      throw new Error(`${this.name} did not print ${pattern}:\n${this.tail()}`);
    };
    await this.until(check, { intervalMs: 5, ...patience });
  }

  /** Waits for the end, and gives the standard output. Throws unless the status is 0. */
  async result(): Promise<string> {
    if ((await this.exited).code !== 0) this.#ended.signal.throwIfAborted();
    return this.stdout;
  }

  signal(signal: NodeJS.Signals): void {
    this.child.kill(signal);
  }

  stop(): Promise<Exit> {
    this.signal("SIGTERM");
    return this.exited;
  }

  kill(): Promise<Exit> {
    this.signal("SIGKILL");
    return this.exited;
  }
}

export function run(command: readonly string[], options?: ProcessOptions): Promise<string> {
  return new Process(command, options).result();
}

function append(kept: string, text: string): string {
  return (kept.length > KEPT_CHARACTERS ? kept.slice(-KEPT_CHARACTERS / 2) : kept) + text;
}
