import { spawnSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { findTool, searchPath } from "./tools.js";

/** Inside the sandbox this is a private tmpfs, so what is written there goes with it. */
const SCRATCH = "/dev/shm";

const PACKAGES = {
  setpriv: "util-linux",
  unshare: "util-linux",
  nsenter: "util-linux",
  mount: "mount",
  ip: "iproute2",
};

// The shell stays as process 1 and reaps orphans; when it ends, the kernel kills everything else.
const INIT = `export BERTH_SANDBOX=1 TMPDIR=${SCRATCH}
mount -t tmpfs tmpfs ${SCRATCH} && ip link set lo up && "$@"
exit $?`;

/**
 * Wraps a command so that it runs in private network, mount and PID namespaces, with no route out. Nothing in there
 * outlives the command or its caller. The wrapper ignores SIGINT and SIGTERM: end it with SIGKILL.
 */
export function isolated(command: readonly string[]): [string, ...string[]] {
  const asRoot = process.geteuid?.() === 0 ? [] : ["--user", "--map-root-user"];
  const namespaces = [...asRoot, "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
  const init = ["env", `PATH=${searchPath()}`, "sh", "-c", INIT, "sandbox"];
  return ["setpriv", "--pdeathsig", "KILL", "unshare", ...namespaces, ...init, ...command];
}

function isIsolated(): boolean {
  return process.env.BERTH_SANDBOX === "1";
}

/** Guards whatever would otherwise change the machine's own network. */
export function assertIsolated(): void {
  if (!isIsolated()) throw new Error("this must run in the sandbox's private namespaces; tests get them in test/e2e");
}

export function scratchFolder(name: string): string {
  assertIsolated();
  return mkdtempSync(join(SCRATCH, `${name}-`));
}

/** Why this machine cannot make a sandbox, if it cannot. */
export function isolationProblem(): string | undefined {
  if (process.platform !== "linux") return `the sandbox needs Linux namespaces, and this is ${process.platform}`;
  const missing = Object.entries(PACKAGES).filter(([tool]) => !findTool(tool));
  if (missing.length > 0) return `please install ${missing.map(([tool, from]) => `${tool} (from ${from})`).join(", ")}`;

  const [command, ...args] = isolated("ip link add type veth".split(" "));
  const trial = spawnSync(command, args, { encoding: "utf8" });
  if (trial.status === 0) return undefined;
  return (
    `cannot make private namespaces (${trial.error?.message ?? trial.stderr.trim()}). ` +
    "This needs root or unprivileged user namespaces, which Ubuntu limits with the sysctl " +
    "kernel.apparmor_restrict_unprivileged_userns; a container must be privileged"
  );
}
