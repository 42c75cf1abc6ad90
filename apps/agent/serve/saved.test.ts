import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { StateFolder } from "../state-folder.js";
import { loadBlocks, loadPools, removeBlock, saveBlock } from "./saved.js";
import { blockWith, GUEST } from "./segment.fixture.js";

const block = blockWith({ "10.20.0.10": { mac: GUEST, hostname: "web" }, "10.20.0.11": { mac: GUEST, paused: true } });
const FILE = "default.lab-10-20-0-0.json";

async function folderWith(...blocks) {
  const root = mkdtempSync(join(tmpdir(), "berth-state-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const log = { warn: vi.fn(), info: vi.fn() };
  const folder = new StateFolder(root, "node-a", log);
  for (const each of blocks) saveBlock(folder, each);
  await folder.flushed();
  return { root, log, folder };
}

test("an empty folder is no fault", async () => {
  const { folder, log } = await folderWith();
  expect([loadPools(folder), loadBlocks(folder), log.warn.mock.calls]).toEqual([undefined, [], []]);
});

test("the last save of a block is read back, whatever its name's length, until it is removed", async () => {
  const long = blockWith({ "10.20.0.10": GUEST }, `${"n".repeat(63)}/${"x".repeat(189)}`);
  const { folder } = await folderWith(blockWith({ "10.20.0.99": GUEST }), long, block);
  expect(loadBlocks(folder)).toEqual([block, long]);
  removeBlock(folder, block.key);
  await folder.flushed();
  expect(loadBlocks(folder)).toEqual([long]);
});

test.each([
  ["empty", () => "", /JSON/],
  ["torn", (text) => text.slice(0, -20), /JSON/],
  ["null", () => "null", /version/],
  ["of a later version", (text) => text.replace('"version":1', '"version":2'), /version is 2, not 1/],
  ["of another node", (text) => text.replace("node-a", "node-b"), /node-b/],
  ["of another shape", (text) => text.replace('"web"', "7"), /hostname/],
  ["under another block's name", (text) => text.replace("10.20.0.0/24", "10.20.1.0/24"), /belongs in/],
])("a file that is %s is set aside", async (_name, damage, cause) => {
  const { root, folder, log } = await folderWith(block);
  const file = join(root, "blocks", FILE);
  writeFileSync(file, damage(readFileSync(file, "utf8")));
  expect(loadBlocks(folder)).toEqual([]);
  expect(log.warn.mock.calls).toMatchObject([
    [{ file, cause: expect.stringMatching(cause) }, "set a state file aside"],
  ]);
  expect(readdirSync(join(root, "blocks"))).toEqual([`${FILE}.bad`]);
});

test.each([[{}], [[null]], [[{ name: "default/lab" }]]])("%j is no list of pools", async (data) => {
  const { root, folder } = await folderWith();
  writeFileSync(join(root, "pools.json"), JSON.stringify({ version: 1, node: "node-a", data }));
  expect(loadPools(folder)).toBeUndefined();
  expect(readdirSync(root)).toEqual(["pools.json.bad"]);
});
