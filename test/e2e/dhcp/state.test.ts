import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { IPPool } from "#api/kinds";
import { useCluster } from "../../harness/cluster.js";
import { startClient } from "../../harness/dhcp.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";
import { expectSilence, offered, startLab } from "./lab.fixture.js";

const cluster = await useCluster();
beforeEach(() => cluster.reset());

const BLOCK = "blocks/default.lab-10-20-0-0.json";
const OTHER_BLOCK = "blocks/default.other-10-30-0-0.json";

/** A lab whose state has reached the disk, with a second machine in a second block. */
async function startSavedLab() {
  const lab = await startLab(cluster);
  const file = (name) => join(cluster.stateDir(lab.node), name);
  const read = (name) => readFileSync(file(name), "utf8");
  const other = pool("other", { cidr: "10.30.0.0/24", serverIP: "10.30.0.2" });
  await cluster.apply(other, claim("db", { macAddress: mac(2), networkName: "default/other" }));
  await expect.poll(() => read(BLOCK)).toContain(mac(1));
  await expect.poll(() => read(OTHER_BLOCK)).toContain(mac(2));
  await expect.poll(() => JSON.parse(read("pools.json")).data.map(({ role }) => role)).toEqual(["Primary", "Primary"]);
  return { ...lab, file, read };
}

test.each(["stop", "kill"])("after a %s, an agent with no API server renews a lease", async (end) => {
  const lab = await startSavedLab();
  const { agent, guest, wire, address } = lab;
  const client = startClient(guest);
  await client.bound();
  await cluster.api.stop();
  await agent[end]();
  agent.start();

  await offered(wire, mac(1), { address });
  expect(await client.renew()).toMatchObject({ event: "RENEW", address });
  expect(await agent.get("/healthz")).toMatchObject({ status: 200 });
  await expect
    .poll(() => agent.get("/readyz"))
    .toEqual({
      status: 503,
      body: expect.stringMatching(/out of touch and serving the last known state: cannot watch/),
    });
  const wrongAddress = { type: "REQUEST", mac: mac(1), requested: "10.20.0.81" };
  await expectSilence(lab, wrongAddress, "OutOfTouch");

  await cluster.api.start();
  await agent.ready();
  expect((await wire.ask(wrongAddress)).type).toBe("NAK");
});

test("a change rewrites only its block's file, a restart rewrites none, and a lost network's file goes", async () => {
  const { agent, file, read } = await startSavedLab();
  const stamps = () => ["pools.json", OTHER_BLOCK].map((name) => statSync(file(name)).mtimeMs);
  const before = stamps();
  await agent.kill();
  await agent.start().ready();
  await cluster.apply(claim("web-2", mac(3)));
  await expect.poll(() => read(BLOCK)).toContain(mac(3));
  expect(stamps()).toEqual(before);

  await agent.kill();
  await cluster.delete(IPPool, "other");
  await agent.start().ready();
  await expect.poll(() => readdirSync(file("blocks"))).toEqual([BLOCK.replace("blocks/", "")]);
});

test("a torn block is set aside, the others are served, and the API server makes it whole", async () => {
  const lab = await startSavedLab();
  const { agent, wire, file, read } = lab;
  await agent.kill();
  await cluster.api.stop();
  const torn = read(OTHER_BLOCK).slice(0, 80);
  writeFileSync(file(OTHER_BLOCK), torn);
  agent.start();

  await agent.process.printed("set a state file aside");
  expect(read(`${OTHER_BLOCK}.bad`)).toBe(torn);
  await offered(wire, mac(1));
  await expectSilence(lab, { type: "DISCOVER", mac: mac(2) }, "UnknownMac");

  await cluster.api.start();
  await offered(wire, mac(2), { address: await addressOf(cluster, "db") });
  await expect.poll(() => read(OTHER_BLOCK)).toContain(mac(2));
});

test("another node's state is set aside", async () => {
  const { agent, wire, file, read } = await startSavedLab();
  await agent.kill();
  writeFileSync(file("pools.json"), read("pools.json").replace('"node-a"', '"node-z"'));
  await agent.start().ready();
  await agent.process.printed(/belongs to node .*node-z.*set a state file aside/);
  await offered(wire, mac(1));
});

test("a folder that cannot be written stops nothing, and is filled once it can be", async () => {
  const { agent, wire, file, read } = await startSavedLab();
  await agent.kill();
  rmSync(file("."), { recursive: true });
  writeFileSync(file("."), "not a folder");
  await agent.start().ready();
  await offered(wire, mac(1));
  await expect.poll(() => agent.metric("berth_agent_unsaved_files")).toBe(3);
  await expect.poll(() => agent.process.output.match(/cannot save state/g)).toHaveLength(1);

  rmSync(file("."));
  await expect.poll(() => read(BLOCK)).toContain(mac(1));
});
