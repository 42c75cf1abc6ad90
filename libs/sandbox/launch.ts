import { spawn } from "node:child_process";
import { once } from "node:events";
import { ensureControlPlane } from "./binaries.js";
import { isolated, isolationProblem } from "./isolation.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];
export const INTERRUPTED = 130;

/** Runs this same program again with `args`, in a new sandbox, and gives its exit status. Ctrl-C ends the sandbox. */
export async function relaunchInSandbox(args: readonly string[]): Promise<number> {
  const problem = isolationProblem();
  if (problem) throw new Error(problem);

  const interruption = new AbortController();
  const { signal } = interruption;
  const interrupt = () => interruption.abort();
  for (const name of SIGNALS) process.on(name, interrupt);
  try {
    await ensureControlPlane(console.error, signal);
    const [command, ...rest] = isolated([process.execPath, ...process.execArgv, ...process.argv.slice(1, 2), ...args]);
    // Detached, or the terminal would signal each program in there, and they would report one another's deaths.
    const child = spawn(command, rest, {
      stdio: ["ignore", "inherit", "inherit"],
      detached: true,
      signal,
      killSignal: "SIGKILL",
    });
    const [status] = (await once(child, "exit")) as [number | null];
    return status ?? 1;
  } catch (error) {
    if (signal.aborted) return INTERRUPTED;
    throw error;
  } finally {
    for (const name of SIGNALS) process.off(name, interrupt);
  }
}
