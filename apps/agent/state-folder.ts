import { readdirSync, readFileSync, renameSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { dirname, join } from "node:path";
import type { Logger } from "pino";
import { messageOf } from "#kube/errors";

const VERSION = 1;
/** A machine whose entry has just come is answered first, and a burst of changes to one block is one write. */
const GATHER_MS = 25;
const RETRY_MS = 10_000;

/** Gives a file's data at the time of writing. Undefined removes the file. */
type Content = (() => unknown) | undefined;

const isMissing = (error: unknown) => ["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "");

/** The files in `--state-dir`. Each is replaced whole, and no trouble with them stops the agent. */
export class StateFolder {
  private readonly pending = new Map<string, Content>();
  private readonly failed = new Map<string, Content>();
  private writing: Promise<void> | undefined;
  private retry: NodeJS.Timeout | undefined;
  private failing = false;

  constructor(
    private readonly root: string,
    private readonly node: string,
    private readonly log: Logger,
  ) {}

  /** How many files could not be brought up to date. */
  get unsaved(): number {
    return this.failed.size;
  }

  /** The names of the JSON files in a subfolder. */
  list(subfolder: string): string[] {
    try {
      const files = readdirSync(join(this.root, subfolder)).filter((file) => file.endsWith(".json"));
      return files.map((file) => join(subfolder, file));
    } catch (error) {
      if (!isMissing(error)) this.log.warn({ cause: messageOf(error) }, "cannot read the saved state");
      return [];
    }
  }

  /** `parse` throws if the data is no good. Such a file is set aside, and counts as missing. */
  load<T>(name: string, parse: (data: unknown) => T): T | undefined {
    const file = join(this.root, name);
    try {
      const saved = JSON.parse(readFileSync(file, "utf8")) as { version?: unknown; node?: unknown; data?: unknown };
      if (saved?.version !== VERSION)
        throw new Error(`its version is ${JSON.stringify(saved?.version)}, not ${VERSION}`);
      if (saved.node !== this.node) throw new Error(`it belongs to node ${JSON.stringify(saved.node)}`);
      return parse(saved.data);
    } catch (error) {
      if (!isMissing(error)) this.setAside(file, messageOf(error));
      return undefined;
    }
  }

  /** Returns at once. Of several saves of one file in a row, only the last need reach the disk. */
  save(name: string, content: Content): void {
    this.failed.delete(name);
    this.pending.set(name, content);
    this.writing ??= this.drain();
  }

  remove(name: string): void {
    this.save(name, undefined);
  }

  /** Resolves when every save so far has been tried. */
  async flushed(): Promise<void> {
    await this.writing;
  }

  private setAside(file: string, cause: string): void {
    try {
      renameSync(file, `${file}.bad`);
      this.log.warn({ file, cause, movedTo: `${file}.bad` }, "set a state file aside");
    } catch {
      this.log.warn({ file, cause }, "ignoring a state file");
    }
  }

  private async drain(): Promise<void> {
    await sleep(GATHER_MS);
    for (const [name, content] of this.pending) {
      this.pending.delete(name);
      await this.write(join(this.root, name), content).catch((error) => this.writeFailed(name, content, error));
    }
    if (this.failing && this.failed.size === 0) {
      this.failing = false;
      this.log.info("saving state again");
    }
    this.writing = undefined;
  }

  private async write(file: string, content: Content): Promise<void> {
    if (!content) {
      return rm(file).catch((error) => {
        if (!isMissing(error)) throw error;
      });
    }
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    const text = `${JSON.stringify({ version: VERSION, node: this.node, data: content() })}\n`;
    // Without the flush, a power cut could keep the rename and lose the bytes.
    await writeFile(`${file}.tmp`, text, { mode: 0o600, flush: true });
    await rename(`${file}.tmp`, file);
  }

  private writeFailed(name: string, content: Content, error: unknown): void {
    if (!this.failing) {
      const fields = { stateDir: this.root, cause: messageOf(error) };
      this.log.warn(fields, "cannot save state; until it can, a restart needs the API server");
    }
    this.failing = true;
    if (!this.pending.has(name)) this.failed.set(name, content);
    if (this.retry) return;
    this.retry = setTimeout(() => {
      this.retry = undefined;
      for (const [name, content] of this.failed) this.save(name, content);
    }, RETRY_MS).unref();
  }
}
