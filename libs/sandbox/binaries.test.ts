import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test, vi } from "vitest";
import { cacheFolder, fillCache, findBinary, fromEnvtest } from "./binaries.js";

const PROGRAMS = ["etcd", "kube-apiserver", "kubectl"];
const root = mkdtempSync(join(tmpdir(), "berth-binaries-"));
const assets = join(root, "controller-tools/envtest");
mkdirSync(assets, { recursive: true });
for (const name of PROGRAMS) writeFileSync(join(assets, name), `#!/bin/sh\necho ${name}\n`, { mode: 0o755 });
const archive = execFileSync("tar", ["-czf", "-", "-C", root, "controller-tools"]);
const sha512 = createHash("sha512").update(archive).digest("hex");

// Like GitHub, it redirects to where the file is.
const server = createServer(({ url }, response) => {
  if (url === "/release") response.writeHead(302, { location: "/asset" }).end();
  else response.writeHead(url === "/asset" ? 200 : 404).end(archive);
});
await once(server.listen(0, "127.0.0.1"), "listening");
const origin = `http://127.0.0.1:${server.address().port}`;

beforeEach(() => {
  vi.stubEnv("XDG_CACHE_HOME", mkdtempSync(join(root, "cache-")));
  vi.stubEnv("no_proxy", "127.0.0.1");
});

afterAll(() => {
  server.close();
  rmSync(root, { recursive: true });
});

test("several runs can fill the cache at once", async () => {
  await Promise.all([1, 2, 3].map(() => fillCache(cacheFolder(), fromEnvtest({ url: `${origin}/release`, sha512 }))));
  expect(readdirSync(cacheFolder()).sort()).toEqual(PROGRAMS);
  expect(execFileSync(join(cacheFolder(), "etcd"), { encoding: "utf8" })).toBe("etcd\n");
});

test.each([
  ["a wrong checksum", { url: `${origin}/release`, sha512: "0".repeat(128) }, "does not have the expected SHA-512"],
  ["a missing file", { url: `${origin}/gone`, sha512 }, "answered 404"],
  ["an unknown processor", undefined, "there is no download for"],
])("%s leaves the cache empty", async (_name, bundle, message) => {
  await expect(fillCache(cacheFolder(), fromEnvtest(bundle))).rejects.toThrow(message);
  expect(readdirSync(cacheFolder())).toEqual([]);
});

test("KUBEBUILDER_ASSETS comes before the cache", async () => {
  await fillCache(cacheFolder(), fromEnvtest({ url: `${origin}/release`, sha512 }));
  vi.stubEnv("KUBEBUILDER_ASSETS", assets);
  expect(findBinary("etcd")).toBe(join(assets, "etcd"));
});
