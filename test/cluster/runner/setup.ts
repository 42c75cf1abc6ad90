import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { TestProject } from "vitest/node";
import { ensureControlPlane } from "#sandbox/binaries";
import { Cgroup, type CgroupFolder } from "../bed/cgroup.js";
import { serveImages } from "./image-service.js";
import { imageBuilder } from "./images.js";
import { fetchTools } from "./tools.js";

declare module "vitest" {
  interface ProvidedContext {
    busyboxArchive: string;
    imageSocket: string;
    cgroup: CgroupFolder[];
  }
}

// A cgroup can be removed only once its processes are gone, which is a moment after their sandbox has ended.
const SWEEP = `folder=$1; shift
read -r _
for cgroup; do
  tries=0
  while [ -d "$cgroup" ] && ! find "$cgroup" -depth -type d -delete; do
    [ $((tries += 1)) -lt 300 ] || { failed=1; break; }
    sleep 0.1
  done
done
rm -rf "$folder" && [ -z "$failed" ]`;

/** Does what a sandbox cannot: it has no route to a package registry, and its cgroups would outlive it. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  await Promise.all([ensureControlPlane(console.log), fetchTools()]);
  const folder = mkdtempSync(join(tmpdir(), "berth-cluster-"));
  const cgroup = Cgroup.ofMachine().child(basename(folder));
  const paths = cgroup.folders.map(({ path }) => path);
  // Detached, and woken by the end of its input, so that it also sweeps up after a run that is killed.
  const sweeper = spawn("sh", ["-c", SWEEP, "sweeper", folder, ...paths], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const ended = new AbortController();
  const sweep = async () => {
    ended.abort();
    sweeper.stdin.end();
    const [status] = await once(sweeper, "exit");
    if (status !== 0) throw new Error(`could not remove all of ${[folder, ...paths].join(", ")}`);
  };
  try {
    project.provide("cgroup", cgroup.create().folders);
    const images = imageBuilder(folder, ended.signal);
    project.provide("busyboxArchive", await images.busybox());
    const socket = join(folder, "images.sock");
    await serveImages(socket, images.berth, ended.signal);
    project.provide("imageSocket", socket);
  } catch (error) {
    await sweep();
    throw error;
  }
  return sweep;
}
