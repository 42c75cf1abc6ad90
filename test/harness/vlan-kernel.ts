// Runs scripts in a kernel that filters VLANs: this machine's if it can, and otherwise user-mode Linux.
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { isolated } from "#sandbox/isolation";
import { Process, run } from "#sandbox/process";
import { findTool, searchPath } from "#sandbox/tools";
import { needs } from "./needs.js";

/** In the order of their dependencies. */
const MODULES = "llc stp garp mrp 8021q crc-ccitt ipv6 bridge veth macvlan sch_ingress cls_bpf";
const TIMEOUT_SECONDS = 120;
const NODE_MODULES = fileURLToPath(new URL("../../node_modules", import.meta.url));

const quote = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

/**
 * Runs a shell script as root with a network of its own, and gives its output. Throws if it fails. The script can read
 * this machine's files outside /dev and /run, and write in $TMPDIR. It cannot reach the sandbox's API server.
 */
export function runInVlanKernel(script: string): Promise<string> {
  return inFolder((folder) => runScript(folder, script));
}

/** Likewise for a TypeScript program. It is bundled first, since user-mode Linux is slow to read many files. */
export function runProgramInVlanKernel(program: URL): Promise<string> {
  return inFolder(async (folder) => {
    const outfile = join(folder, "program.cjs");
    await build({
      entryPoints: [fileURLToPath(program)],
      outfile,
      bundle: true,
      platform: "node",
      external: ["koffi"],
    });
    symlinkSync(NODE_MODULES, join(folder, "node_modules"));
    return runScript(folder, `exec ${quote(process.execPath)} ${outfile}`);
  });
}

function hostFiltersVlans(): boolean {
  const [command, ...args] = isolated("ip link add type bridge vlan_filtering 1".split(" "));
  return spawnSync(command, args).status === 0;
}

/** Not in the sandbox's scratch space, which the guest's own /dev would hide. */
async function inFolder(use: (folder: string) => Promise<string>): Promise<string> {
  const folder = mkdtempSync("/tmp/berth-vlan-");
  try {
    return await use(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

async function runScript(folder: string, script: string): Promise<string> {
  writeFileSync(join(folder, "script"), script);
  if (hostFiltersVlans()) return run(isolated(["sh", "-e", join(folder, "script")]), { name: "the VLAN script" });

  // Debian has these in user-mode-linux and kmod.
  needs("linux.uml", "insmod");
  // A copy, since the set-user-ID original would run as nobody when the sandbox is a user namespace.
  writeFileSync(join(folder, "mount"), readFileSync(findTool("mount")!), { mode: 0o755 });
  writeFileSync(join(folder, "init"), init(folder), { mode: 0o755 });
  const boot =
    `timeout -k 2 ${TIMEOUT_SECONDS} linux.uml mem=512M root=/dev/root rootfstype=hostfs rootflags=/ ro quiet ` +
    `init=${folder}/init uml_dir=${folder} con=null con0=null,fd:1 ssl=null </dev/null | cat`;
  const kernel = new Process(isolated(["sh", "-c", boot]));
  await kernel.exited;
  const read = (name: string) => (existsSync(join(folder, name)) ? readFileSync(join(folder, name), "utf8") : "");
  if (read("status") === "0\n") return read("stdout");
  const details = read("status") ? "" : kernel.tail();
  throw new Error(`the script failed in user-mode Linux:\n${read("stdout")}${read("stderr")}${details}`);
}

function init(folder: string): string {
  return `#!/bin/sh
export PATH=${quote(searchPath())} TMPDIR=/run BERTH_SANDBOX=1
${folder}/mount -t proc proc /proc
${folder}/mount -t sysfs sysfs /sys
${folder}/mount -t tmpfs tmpfs /run
mkdir /run/result
${folder}/mount -t hostfs -o ${folder} hostfs /run/result
for module in ${MODULES}; do insmod "$(find "/usr/lib/uml/modules/$(uname -r)/kernel" -name "$module.ko")"; done
ip link set lo up
sh -e ${folder}/script >/run/result/stdout 2>/run/result/stderr
echo $? >/run/result/status
sync
echo o >/proc/sysrq-trigger
sleep 5
`;
}
