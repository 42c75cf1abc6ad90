import { posix } from "node:path";
import type { K0sSpec } from "#api/bootstrap-kinds";
import { installArguments, runsKubelet } from "./arguments.js";
import { Blocked } from "./blocked.js";
import { etcdLeave } from "./etcd-leave.js";
import { clusterConfig } from "./k0s-config.js";
import { command, quote } from "./shell.js";
import type { Role } from "./token.js";

export interface File {
  path: string;
  mode: number;
  content: Buffer | string;
}

/** What a machine has to do, in no particular format. */
export interface Plan {
  files: File[];
  steps: string[];
}

export interface Setup {
  role: Role;
  /** The config's name. */
  name: string;
  /** Absent for a pool, whose replicas share the data. */
  machine?: string;
  spec: K0sSpec;
  /** The owner's Kubernetes version. */
  ownerVersion?: string;
  endpointHost: string;
  /** The user's, and the first controller's certificates. */
  files: File[];
  joinToken?: string;
}

const START_WORKER =
  "if command -v systemctl >/dev/null; then systemctl start k0sworker; " +
  "elif command -v rc-service >/dev/null; then rc-service k0sworker start; else service k0sworker start; fi";

export function k0sVersion(given: string | undefined): string | undefined {
  if (!given) return undefined;
  const version = given.replace(/^v?/, "v").replace("-k0s.", "+k0s.");
  return version.includes("+k0s.") ? version : `${version}+k0s.0`;
}

function download({ preInstalledK0s, downloadURL: url }: K0sSpec, k0s: string, version: string | undefined): string[] {
  if (preInstalledK0s) return [];
  const folder = posix.dirname(k0s);
  const makeFolder = command("mkdir", "-p", folder);
  const curl = "curl -sSfL --retry 5";
  if (url) {
    const fetch = url.startsWith("oci://")
      ? command("oras", "blob", "fetch", "--output", k0s, url.slice("oci://".length))
      : `${curl} ${command("--globoff", "-o", k0s, url)}`;
    return [makeFolder, fetch, command("chmod", "+x", k0s)];
  }
  if (!version) throw new Blocked("There is no version to download. Set spec.version here or on the owner.");
  // Piped straight into sh, a failed download would count as success.
  return [
    makeFolder,
    `berth_installer=$(${curl} https://get.k0s.sh)`,
    `printf '%s\\n' "$berth_installer" | K0S_INSTALL_PATH=${quote(folder)} K0S_VERSION=${quote(version)} sh`,
  ];
}

export function assertDistinct(paths: string[]): void {
  const twice = paths.find((path, index) => paths.indexOf(path) !== index);
  if (twice) throw new Blocked(`${twice} would be written twice. Give your file another path.`);
}

export function plan({ role, name, machine, spec, ownerVersion, endpointHost, joinToken, ...given }: Setup): Plan {
  const version = k0sVersion(spec.version || ownerVersion);
  const k0s = posix.join(spec.k0sInstallDir ?? "/usr/local/bin", "k0s");
  const files = given.files.map((file) => ({ ...file, path: posix.resolve(file.path) }));
  const fileFlag = (flag: string, file: string, content: string | undefined) => {
    if (content === undefined) return [];
    const path = posix.join(spec.workingDir ?? "/etc", file);
    files.push({ path, mode: 0o600, content });
    return [flag, path];
  };
  const token = fileFlag("--token-file", "k0s.token", joinToken);
  const args = installArguments(spec.args ?? [], {
    machine: role === "worker" || runsKubelet(spec.args) ? machine : undefined,
    useSystemHostname: spec.useSystemHostname,
  });

  const steps = [...(spec.preStartCommands ?? []), ...(spec.preK0sCommands ?? []), ...download(spec, k0s, version)];
  if (role === "worker") steps.push(command(k0s, "install", "worker", ...token, ...args), START_WORKER);
  else {
    const config = fileFlag("--config", "k0s.yaml", spec.k0s && JSON.stringify(clusterConfig(spec.k0s, endpointHost)));
    const always = ["--force", "--enable-dynamic-config", "--env", `AUTOPILOT_HOSTNAME=${name}`];
    const leave = etcdLeave(k0s, name, version);
    files.push(...leave.files);
    steps.push(
      command(k0s, "install", "controller", ...always, ...args, ...config, ...token),
      command(k0s, "start"),
      ...leave.steps,
    );
  }
  steps.push(...(spec.postStartCommands ?? []), ...(spec.postK0sCommands ?? []));
  assertDistinct(files.map(({ path }) => path));
  return { files, steps };
}
