import { expect } from "vitest";
import { finish } from "./kubectl.js";
import { program } from "./programs.js";

/** The `berth` command for whoever has this kubeconfig. Arguments are split at spaces. */
export async function berthFor({ kubeconfig }: { kubeconfig: string }) {
  const bundle = await program("berth");
  const command = (args: string) => [process.execPath, bundle, `--kubeconfig=${kubeconfig}`, ...args.split(" ")];
  /** Runs it to its end. `command` gives the command line instead, for a test that follows or kills the process. */
  return Object.assign((args: string) => finish(command(args)), { command });
}

/** Matches a finished command by its exit code and its output. */
export const said = (code: number, pattern: RegExp | string) => ({ code, output: expect.stringMatching(pattern) });
