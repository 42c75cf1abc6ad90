import { cpSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { run } from "#sandbox/process";
import { tool } from "./tools.js";

/** Fills `root` with busybox and its commands. */
export async function addBusybox(root: string): Promise<void> {
  const busybox = tool("busybox");
  for (const folder of ["bin", "usr/bin", "etc", "root", "tmp"]) mkdirSync(join(root, folder), { recursive: true });
  copy(busybox, join(root, "bin/busybox"));
  for (const library of await librariesOf(busybox)) copy(library, join(root, library));
  const commands = (await run([busybox, "--list"])).split("\n").filter((name) => name && name !== "busybox");
  for (const command of commands) symlinkSync("busybox", join(root, "bin", command));
  symlinkSync("/bin/busybox", join(root, "usr/bin/env"));
  writeFileSync(join(root, "etc/passwd"), "root:x:0:0::/root:/bin/sh\n");
}

/** Puts Node and npm in /usr/local, where Node's own images have them. */
export async function addNode(root: string): Promise<void> {
  const node = realpathSync(tool("node"));
  const prefix = dirname(dirname(node));
  for (const path of [node, join(prefix, "lib/node_modules/npm"), ...(await librariesOf(node))]) {
    copy(path, join(root, path.replace(prefix, "/usr/local")));
  }
  symlinkSync("../lib/node_modules/npm/bin/npm-cli.js", join(root, "usr/local/bin/npm"));
}

async function librariesOf(program: string): Promise<string[]> {
  // ldd fails on a static program.
  const listing = await run(["ldd", program]).catch(() => "");
  return (listing.match(/\/\S+/g) ?? []).map((path) => resolve(path));
}

function copy(from: string, to: string): void {
  cpSync(realpathSync(from), to, { recursive: true, verbatimSymlinks: true });
}
