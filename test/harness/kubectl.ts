import { findBinary } from "#sandbox/binaries";
import type { Cluster } from "#sandbox/cluster";
import { scratchFolder } from "#sandbox/isolation";
import { Process } from "#sandbox/process";
import { needs } from "./needs.js";

let cache: string | undefined;

/** Runs a command to its end, whatever its exit code. */
export async function finish(command: string[], input?: string) {
  const child = new Process(command);
  child.child.stdin?.end(input);
  return { ...(await child.exited), output: child.output };
}

/** The real kubectl, as the administrator. Gives what it printed. */
export const kubectlFor =
  (cluster: Cluster) =>
  async (args: string, input?: string): Promise<string> => {
    needs("kubectl");
    cache ??= scratchFolder("kubectl");
    const command = [
      findBinary("kubectl") as string,
      `--kubeconfig=${cluster.api.kubeconfig}`,
      `--cache-dir=${cache}`,
      ...args.split(" "),
    ];
    return (await finish(command, input)).output;
  };
