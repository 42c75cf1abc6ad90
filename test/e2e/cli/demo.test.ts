import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { findBinary } from "#sandbox/binaries";
import { scratchFolder } from "#sandbox/isolation";
import { Process, run } from "#sandbox/process";
import manifest from "../../../package.json" with { type: "json" };
import { ROOT } from "../../../scripts/bundle.js";
import { needs } from "../../harness/needs.js";

const LEASE =
  /leased 10\.20\.0\.10 from 10\.20\.0\.2 for 86400 s\n +mask 255\.255\.255\.0, router 10\.20\.0\.1, DNS 10\.20\.0\.1, host name web-1\n/g;
const SYSTEM_TOOLS = ["setpriv", "unshare", "nsenter", "mount", "ip", "env", "sh", "cat", "etcd", "kube-apiserver"];
const AS_USER = ["unshare", "--map-user=1000", "--map-group=1000"];

// What npm installs. It is not in this sandbox's scratch space, which the demo's own sandbox covers.
const installed = mkdtempSync("/tmp/berth-package-");
afterAll(() => rmSync(installed, { recursive: true }));
await run(["npm", "pack", ROOT, "--offline", `--cache=${scratchFolder("npm")}`, `--pack-destination=${installed}`]);
const tarball = join(installed, `${manifest.name}-${manifest.version}.tgz`);
await run(["tar", "--no-same-owner", "--strip-components=1", "-xzf", tarball, "-C", installed]);
for (const path of ["node_modules/koffi", "node_modules/@koromix"]) {
  cpSync(join(ROOT, path), join(installed, path), { recursive: true });
}
const berth = [process.execPath, join(installed, manifest.bin.berth)];

/** Runs the demo on a machine that has only these programs. */
function demoWith(tools, wrapper = []) {
  const folder = mkdtempSync(join(installed, "machine-"));
  for (const tool of tools) symlinkSync(findBinary(tool), join(folder, tool));
  return new Process([...wrapper, findBinary("env"), `PATH=${folder}`, ...berth, "demo"]);
}

async function traces() {
  return {
    processes: readdirSync("/proc").filter((name) => /^\d+$/.test(name)),
    mounts: readFileSync("/proc/self/mounts", "utf8"),
    files: [readdirSync("/dev/shm"), readdirSync(installed).filter((name) => !name.startsWith("machine-"))],
    links: await run(["ip", "-brief", "link"]),
  };
}

test.each(Object.entries(manifest.bin))("%s --version prints the package's", async (_name, path) => {
  expect(await run([process.execPath, join(installed, path), "--version"])).toBe(`${manifest.version}\n`);
});

test("the tarball has the bundled code's licences, and no source or tests", async () => {
  const shipped = /^package\/(dist\/[\w-]+\.(js|txt)|deploy\/.+\.(yaml|json)|package\.json|LICENSE|README\.md)$/;
  const files = (await run(["tar", "-tzf", tarball])).trim().split("\n");
  expect(files.filter((file) => !shipped.test(file))).toEqual([]);
  const notices = readFileSync(join(installed, "dist/THIRD-PARTY-NOTICES.txt"), "utf8");
  expect(notices).toMatch(/^zod \S+ \(MIT\)\n\nMIT License/m);
});

test("udhcpc gets its lease, also with a node and the API server down, and nothing is left", async () => {
  needs("busybox");
  const before = await traces();
  const output = await run([...berth, "demo"]);
  expect(output).toContain("with BusyBox's udhcpc");
  expect(output.match(LEASE)).toHaveLength(2);
  await expect.poll(traces).toEqual(before);
});

test("a user without root or a DHCP client sees the lease too", async () => {
  const output = await demoWith(SYSTEM_TOOLS, AS_USER).result();
  expect(output).toContain("with a built-in DHCP client");
  expect(output.match(LEASE)).toHaveLength(2);
});

test.each(["SIGINT", "SIGKILL"])("%s leaves nothing behind", async (signal) => {
  const before = await traces();
  const demo = new Process([...berth, "demo"]);
  await demo.printed("Starting the controller", { timeoutMs: 120_000 });
  demo.signal(signal);
  expect(await demo.exited).toMatchObject(signal === "SIGINT" ? { code: 130 } : { signal });
  expect(demo.output).not.toContain("leased");
  await expect.poll(traces).toEqual(before);
});

test("a missing system tool is named", async () => {
  const demo = demoWith(SYSTEM_TOOLS.filter((tool) => tool !== "nsenter"));
  expect((await demo.exited).code).toBe(1);
  expect(demo.output).toBe("error: please install nsenter (from util-linux)\n");
});
