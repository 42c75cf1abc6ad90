import { afterEach, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { VirtualMachineNetworkConfig as Claim, IPBlock, IPPool } from "#api/kinds";
import { keyOf, type Kind } from "#kube/object";
import { VirtualMachine, VirtualMachineInstance } from "#kubevirt/kinds";
import { vm } from "#kubevirt/machine.fixture";
import { eventually } from "#sandbox/eventually";
import { Process } from "#sandbox/process";
import { HarvesterClaim, HarvesterPool } from "../../../apps/cli/import/harvester/kinds.js";
import { berthFor } from "../../harness/cli.js";
import { useCluster } from "../../harness/cluster.js";
import { getLease } from "../../harness/dhcp.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";
import { upstreamCrd } from "../../harness/upstream.js";

const cluster = await useCluster();
const { client } = cluster;
const { command } = await berthFor(cluster.api);
await cluster.apply(
  ...[HarvesterPool, HarvesterClaim].map((kind) => upstreamCrd(kind, { status: true })),
  ...[VirtualMachine, VirtualMachineInstance].map((kind) => upstreamCrd(kind)),
);

afterEach(async () => {
  await cluster.reset();
  for (const kind of [HarvesterPool, HarvesterClaim, VirtualMachine] as Kind[])
    await Promise.all((await client.list(kind)).map(({ metadata }) => client.delete(kind, metadata)));
});

async function berth(args, input = "") {
  const child = new Process(command(`import ${args}`));
  child.child.stdin.end(input);
  return { ...(await child.exited), output: child.output, stdout: child.stdout };
}

const ip = (n) => `10.20.0.${n}`;
const setStatus = (kind, name, status) =>
  client.patch(kind, { namespace: "default", name }, { status }, { subresource: "status" });
const allocate = (allocated) => setStatus(HarvesterPool, "lab", { ipv4: { allocated, used: 0, available: 0 } });
const harvesterPool = (name = "lab", config = {}) =>
  cluster.apply({ ...pool(name, config, { interface: undefined }), apiVersion: HarvesterPool.apiVersion });

async function harvesterClaim(name, macAddress, allocatedIPAddress, spec = {}) {
  const object = claim(name, macAddress);
  await cluster.apply({ ...object, apiVersion: HarvesterClaim.apiVersion, spec: { ...object.spec, ...spec } });
  const networkConfigs = [{ networkName: "default/lab", macAddress, allocatedIPAddress, state: "Allocated" }];
  await setStatus(HarvesterClaim, name, { networkConfigs });
}

async function versions(...kinds: Kind[]) {
  const objects = await Promise.all(kinds.map((kind) => client.list(kind)));
  return objects.flat().map(({ metadata }) => `${keyOf(metadata)} ${metadata.resourceVersion}`);
}

test("cuts over with every address, after Harvester has moved on and stopped", async () => {
  const node = await cluster.addNode("node-a");
  await Promise.all([cluster.startController(), cluster.startAgent(node)]);
  await harvesterPool("lab", { pool: { start: ip(10), end: ip(200), exclude: [ip(13)] } });
  await allocate({ [ip(10)]: mac(10), [ip(11)]: mac(11), [ip(12)]: mac(12), [ip(13)]: "EXCLUDED" });
  await harvesterClaim("web", mac(10).toUpperCase(), ip(10));
  await harvesterClaim("gone", mac(11), ip(11));
  const machine = (name, n) => cluster.apply(vm(`default/${name}`, [{ network: "lab", mac: mac(n) }], {}));
  await Promise.all([machine("web", 10), machine("fresh", 20), machine("late", 21)]);

  expect(await berth("harvester --dry-run")).toMatchObject({ code: 0, stdout: expect.stringContaining("2 created") });
  expect(await versions(IPPool, Claim)).toEqual([]);
  expect(await berth("harvester")).toMatchObject({ code: 0, stdout: expect.stringMatching(/lab +Staged +3 +1/) });
  await eventually(async () =>
    expect((await cluster.get(Claim, "late")).status?.networkConfigs?.[0]?.reason).toBe("PoolPaused"),
  );
  await cluster.patch(IPPool, "lab", { spec: { interface: "br0" } });

  await cluster.delete(HarvesterClaim, "gone");
  await allocate({ [ip(11)]: mac(21) });
  await harvesterClaim("late", mac(21), ip(11));
  const harvesters = await versions(HarvesterPool, HarvesterClaim);
  expect((await berth("harvester --dry-run")).stdout).toContain("1 deleted");
  await cluster.get(Claim, "gone");

  const Pod = { apiVersion: "v1", kind: "Pod", plural: "pods", namespaced: true };
  const ServiceAccount = { ...Pod, kind: "ServiceAccount", plural: "serviceaccounts" };
  await client.apply(ServiceAccount, { metadata: { namespace: "default", name: "default" } });
  const labels = { "network.harvesterhci.io/vm-dhcp-controller": "agent" };
  const agent = {
    metadata: { namespace: "default", name: "agent", labels },
    spec: { containers: [{ name: "a", image: "a" }] },
  };
  await client.create(Pod, agent);
  expect(await berth("harvester --activate")).toMatchObject({
    code: 1,
    output: expect.stringContaining("still runs: default/agent"),
  });
  expect(await versions(IPBlock)).toEqual([]);
  await client.delete(Pod, agent.metadata);

  expect(await berth("harvester --activate")).toMatchObject({ code: 0, stdout: expect.stringMatching(/lab +Active/) });
  expect(await Promise.all(["web", "late", "fresh"].map((name) => addressOf(cluster, name)))).toEqual([
    ip(10),
    ip(11),
    ip(14),
  ]);
  expect((await cluster.get(Claim, "web")).metadata.labels).toMatchObject({ "berth.dev/kubevirt": "true" });
  expect((await cluster.get(IPPool, "lab")).spec.ipv4Config).toMatchObject({ serverIP: ip(2), leaseTime: 31_536_000 });
  expect((await getLease(await cluster.addGuest({ node, mac: mac(12) }))).address).toBe(ip(12));
  expect(await versions(HarvesterPool, HarvesterClaim)).toEqual(harvesters);

  await cluster.delete(VirtualMachine, "web");
  await eventually(async () => expect(await client.get(Claim, { namespace: "default", name: "web" })).toBeUndefined());
  expect((await berth("harvester")).stdout).toContain("AlreadyActive");
  expect(await client.get(Claim, { namespace: "default", name: "web" })).toBeUndefined();
  expect((await cluster.get(IPPool, "lab")).spec.paused).toBeUndefined();
});

test("survives being killed, and activates nothing without the controller", async () => {
  const numbers = Array.from({ length: 60 }, (_, i) => 10 + i);
  await harvesterPool("lab", { leaseTime: 300 });
  await Promise.all(numbers.map((n) => harvesterClaim(`vm-${n}`, mac(n), ip(n))));
  await cluster.apply(claim("eager", mac(1)));

  const { metadata } = (await client.pages(Claim).next()).value;
  const from = {
    resourceVersion: metadata.resourceVersion,
    seconds: 60,
    graceMs: 10_000,
    signal: AbortSignal.timeout(60_000),
  };
  const events = await client.watch(Claim, {}, from);
  const killed = new Process(command("import harvester --activate"));
  await events[Symbol.asyncIterator]().next();
  killed.child.kill("SIGKILL");
  await killed.exited;

  expect(await berth("harvester --activate --timeout 1")).toMatchObject({
    code: 1,
    output: expect.stringContaining("stays paused"),
  });
  const before = await versions(IPPool, Claim);
  expect((await berth("harvester")).stdout).toContain("Claims: 60 unchanged.");
  expect(await versions(IPPool, Claim)).toEqual(before);

  await cluster.startController();
  expect((await berth("harvester --activate")).code).toBe(0);
  expect(await Promise.all(numbers.map((n) => addressOf(cluster, `vm-${n}`)))).toEqual(numbers.map(ip));
  expect(await addressOf(cluster, "eager")).toBe(ip(70));
  expect((await cluster.get(IPPool, "lab")).spec.ipv4Config.leaseTime).toBe(300);
});

test("names bad objects, and keeps their addresses from others", async () => {
  await Promise.all([harvesterPool(), harvesterPool("broken", { router: "10.99.0.1" }), cluster.startController()]);
  await allocate({ [ip(10)]: mac(10), [ip(11)]: "nonsense", [ip(12)]: mac(12), [ip(13)]: mac(13), [ip(14)]: mac(14) });
  await cluster.apply(claim("taken", mac(1)), claim("covetous", { macAddress: mac(2), ipAddress: ip(12) }));
  await cluster.apply(vm("default/edited", [{ network: "lab", mac: mac(99) }], {}));
  await harvesterClaim("taken", mac(10), ip(10));
  await harvesterClaim("bad-mac", "nonsense", ip(11));
  await harvesterClaim("good", mac(12), ip(12));
  await harvesterClaim("edited", mac(13), ip(13));
  await harvesterClaim("paused", mac(3), ip(14), { paused: true });

  const { code, output } = await berth("harvester --activate");
  expect(code).toBe(1);
  for (const named of [
    /pool default\/broken: .*router/,
    /taken: .*by hand/,
    /bad-mac: .*MAC/,
    /edited: .*not kept in step/,
    /paused: .*not free/,
  ])
    expect(output).toMatch(named);
  expect(await Promise.all(["good", "edited", "taken"].map((name) => addressOf(cluster, name)))).toEqual([
    ip(12),
    ip(13),
    ip(15),
  ]);
});

test("prints a file's hosts as YAML in which text stays text", async () => {
  const { stdout } = await berth(
    "csv - --network lab",
    "\ufeffname;mac\r\nno;525400000001\r\non;52:54:00:00:00:02\r\n",
  );
  expect(parseAllDocuments(stdout, { version: "1.1" }).map((document) => document.toJS().spec)).toEqual([
    { vmName: "no", networkConfigs: [{ networkName: "lab", macAddress: mac(1) }] },
    { vmName: "on", networkConfigs: [{ networkName: "lab", macAddress: mac(2) }] },
  ]);
  expect(await berth("csv - --network lab", "#".repeat(17 << 20))).toMatchObject({
    code: 1,
    output: expect.stringContaining("16 MiB"),
  });
});

test("applies a file's hosts to the pools that have their addresses", async () => {
  await cluster.apply(pool("lab"), pool("dmz", { cidr: "10.30.0.0/24" }), claim("mine", mac(9)));
  const hosts = `${mac(1)},nas,${ip(5)}\n${mac(2)},10.30.0.7,www\n${mac(3)},10.40.0.1\n`;
  expect(await berth("dnsmasq - --apply", hosts)).toMatchObject({ code: 1, output: expect.stringContaining("line 3") });
  expect(await versions(Claim)).toHaveLength(1);
  expect(await berth("dnsmasq - --apply --skip-invalid", hosts)).toMatchObject({ code: 0 });
  expect((await berth("dnsmasq - --apply --skip-invalid", hosts)).stdout).toContain("2 unchanged");
  const reservations = [{ "hw-address": mac(4), "ip-address": ip(6), hostname: "mine" }];
  expect(await berth("kea - --apply", JSON.stringify({ Dhcp4: { reservations } }))).toMatchObject({
    code: 1,
    output: expect.stringContaining("another claim has that name"),
  });
  await cluster.startController();
  expect(await Promise.all(["nas", "www"].map((name) => addressOf(cluster, name)))).toEqual([ip(5), "10.30.0.7"]);
  expect((await berth("dnsmasq - --apply", `${mac(5)},late,${ip(5)}\n`)).output).toContain(
    `default/nas already holds ${ip(5)}`,
  );
  expect((await berth("dnsmasq - --apply --network labb", `${mac(6)},typo\n`)).output).toContain(
    "no pool has the network default/labb",
  );
});
