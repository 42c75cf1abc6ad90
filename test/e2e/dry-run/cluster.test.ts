import { readdirSync } from "node:fs";
import { beforeEach, expect, test } from "vitest";
import { IPPool, NodeState } from "#api/kinds";
import { findCondition } from "#kube/conditions";
import { eventually } from "#sandbox/eventually";
import { Wire } from "#sandbox/wire";
import { useCluster, writesBy } from "../../harness/cluster.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";
import { dryRun, interfacesOf, startDryRun } from "./run.fixture.js";

const cluster = await useCluster({ audit: true });
beforeEach(() => cluster.reset());

const admin = await cluster.identities.serviceAccount("operator", "cluster-admin");
const nobody = await cluster.identities.serviceAccount("nobody");
await cluster.apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: like-an-agent}
rules:
  - {apiGroups: [berth.dev], resources: [nodestates, ipblocks], verbs: [get, list, watch]}
  - {apiGroups: [berth.dev], resources: [nodestates/status], verbs: [patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch]}
`);
const agentLike = await cluster.identities.serviceAccount("like-an-agent", "like-an-agent");
const as = ({ kubeconfig }: { kubeconfig: string }) => `--kubeconfig=${kubeconfig}`;

async function machineAt(address: string, n: number) {
  const machine = await cluster.addGuest({ mac: mac(n) });
  await machine.ip(`address add ${address}/24 dev eth0`);
  return machine;
}

const served = (key: string, reason: string, speakers?: string[]) =>
  eventually(async () => {
    const object = await cluster.get(IPPool, key);
    expect(findCondition(object, "Served")?.reason).toBe(reason);
    expect(object.status?.speakers).toEqual(speakers);
    return findCondition(object, "Served")?.message;
  });

test("before the controller, finds squatters, a taken serverIP, a large MTU and an exposed host", async () => {
  const node = await cluster.addNode("node-a");
  await node.ip("address add 172.16.0.5/24 dev br0");
  const reservations = [{ address: "10.20.0.11", macAddress: mac(4) }];
  await cluster.apply(pool("lab", { mtu: 9000, reservations }));
  await Promise.all([machineAt("10.20.0.1", 1), machineAt("10.20.0.2", 2), machineAt("10.20.0.199", 3)]);
  await machineAt("10.20.0.11", 4);
  const { code, reasons, report, message } = await dryRun(node, [as(admin), "--ippool-ref=lab"]);

  expect({ code, reasons }).toEqual({ code: 1, reasons: ["MTUTooLarge", "ServerIPInUse", "Squatter", "HostExposed"] });
  expect(report.segments[0]?.pools).toMatchObject([{ name: "default/lab", source: "IPPool" }]);
  expect(report.segments[0]?.wire?.conflicts).toEqual([
    { pool: "default/lab", address: "10.20.0.2", mac: mac(2), use: "ServerIP" },
    { pool: "default/lab", address: "10.20.0.199", mac: mac(3), use: "Free" },
  ]);
  expect(message("HostExposed")).toContain("172.16.0.5");
});

test("names missing permissions, and pools that it cannot read or place", async () => {
  const node = await cluster.addNode("node-a");
  await cluster.apply(pool("lab", {}, { interface: undefined }));
  const denied = await dryRun(node, [as(nobody)]);
  expect(denied).toMatchObject({ code: 1, reasons: ["MissingPermission", "NoNodeState"] });
  expect(denied.report.api).toMatchObject({ reachable: true, user: nobody.user });
  expect(denied.report.api?.missingPermissions).toEqual(
    expect.arrayContaining([
      "watch ipblocks.berth.dev",
      "patch nodestates.berth.dev/status",
      "create leases.coordination.k8s.io in berth-system",
    ]),
  );

  const check = (who: typeof admin, ref: string) => dryRun(node, [as(who), `--ippool-ref=${ref}`]);
  expect(await check(agentLike, "lab")).toMatchObject({ code: 2, reasons: ["PoolUnreadable"] });
  expect(await check(admin, "default/typo")).toMatchObject({ code: 2, reasons: ["PoolNotFound"] });
  expect(await check(admin, "lab")).toMatchObject({ code: 1, reasons: ["AttachmentMissing"] });
});

test("beside a running agent, passes and changes nothing; the agent clears a killed run's ports", async () => {
  const node = await cluster.addNode("node-a");
  await Promise.all([cluster.startController(), cluster.startAgent(node)]);
  await cluster.apply(pool("lab"), claim("web-1", mac(1)));
  await served("lab", "Served", ["node-a"]);
  const guest = await machineAt(await addressOf(cluster, "web-1"), 1);
  const before = await interfacesOf(node);

  const stateDir = `--state-dir=${cluster.stateDir(node)}`;
  // One after the other, so that the second cannot overhear the new speaker's announcements and must be answered.
  const own = await dryRun(node, [as(agentLike), "--ippool-ref=lab", stateDir]);
  const operators = await dryRun(node, [as(admin)]);
  for (const { code, reasons, report } of [own, operators]) {
    expect({ code, reasons }).toEqual({ code: 0, reasons: [] });
    expect(report.segments).toMatchObject([{ pools: [{ source: "NodeState", role: "Primary" }] }]);
    expect(report.segments[0]?.wire?.agents).toHaveLength(1);
  }
  expect(own.report.segments[0]?.wire?.addressesProbed).toBe(192);
  expect(await interfacesOf(node)).toEqual(before);
  const writes = writesBy(cluster.api, admin, agentLike);
  expect(writes.length).toBeGreaterThan(0);
  for (const write of writes) expect(JSON.stringify(write)).toMatch(/"selfsubject(access)?reviews"/);
  const wire = Wire.open(guest);
  expect((await wire.lease(mac(1))).address).toBe("10.20.0.10");
  wire.close();

  const killed = await startDryRun(node, [as(admin)]);
  await killed.until(async () => expect(await node.ip("link show up")).toContain("berth-t"));
  await killed.kill();
  await eventually(async () => expect(await interfacesOf(node)).toEqual(before), { timeoutMs: 30_000 });
});

test("with the agent gone, says so, answers no client, and finds a held address in other hands", async () => {
  const node = await cluster.addNode("node-a");
  const [, agent] = await Promise.all([cluster.startController(), cluster.startAgent(node)]);
  await cluster.apply(pool("lab"), claim("web-1", mac(1)));
  await served("lab", "Served", ["node-a"]);
  const wire = Wire.open(await machineAt(await addressOf(cluster, "web-1"), 7));
  await agent.kill();
  const saved = readdirSync(cluster.stateDir(node));

  const asking = setInterval(() => wire.request({ type: "DISCOVER", mac: mac(1), broadcast: true }), 200);
  const result = await dryRun(node, [as(agentLike), `--state-dir=${cluster.stateDir(node)}`]);
  clearInterval(asking);
  wire.close();
  expect(result).toMatchObject({ code: 1, reasons: ["AddressInUse", "NoSpeaker"] });
  expect(result.message("AddressInUse")).toContain(`${mac(7)} has 10.20.0.10 of default/lab, held by ${mac(1)}`);
  expect(wire.frames.length).toBeGreaterThan(0);
  expect(wire.replies).toEqual([]);
  expect(readdirSync(cluster.stateDir(node))).toEqual(saved);
});

test("tells of an isolated agent, which does not take the dry run for company", async () => {
  const node = await cluster.addNode("node-a");
  await cluster.apply(pool("lab"));
  const controller = await cluster.startController();
  await eventually(async () => expect((await cluster.get(NodeState, "node-a")).spec.pools).toHaveLength(1));
  await controller.stop();
  // An agent takes its findings back from its status, which spares the wait for a real silence.
  const status = { findings: [{ interface: "br0", isolated: true }] };
  await cluster.client.patch(NodeState, { name: "node-a" }, { status }, { subresource: "status" });
  await cluster.startAgent(node);

  expect((await dryRun(node, [as(agentLike)])).reasons).toContain("NodeIsolated");
  expect((await cluster.get(NodeState, "node-a")).status).toMatchObject(status);
});

test("an agent narrowed by --ippool-ref speaks for no other pool, even on the same segment", async () => {
  const [a, b] = await Promise.all([cluster.addNode("node-a"), cluster.addNode("node-b")]);
  const [, whole] = await Promise.all([cluster.startController(), cluster.startAgent(a)]);
  await cluster.apply(pool("lab"), pool("other", { cidr: "10.30.0.0/24" }));
  await served("other", "PartlyServed", ["node-a"]);
  await whole.stop();

  await cluster.startAgent(a, { flags: ["--ippool-ref=default/lab"] });
  await cluster.startAgent(b, { flags: ["--ippool-ref=lab"] });
  expect(await served("other", "LeftOut")).toContain(
    "Node node-a, node-b: the agent's --ippool-ref leaves this pool out",
  );
  await served("lab", "Served", ["node-a", "node-b"]);

  await cluster.daemons.at(-1)?.stop();
  await cluster.startAgent(b);
  expect(await served("other", "Served", ["node-b"])).toContain("Node node-a: the agent's --ippool-ref");
});

test("--nic replaces a pool's interface, and serves a pool that has none", async () => {
  const [a, b] = await Promise.all([cluster.addNode("node-a"), cluster.addNode("node-b")]);
  await a.ip("link del br0");
  await cluster.apply(
    pool(
      "lab",
      {},
      { interface: "br9", vlan: 30, nodeSelector: { matchLabels: { "kubernetes.io/hostname": "node-a" } } },
    ),
    pool("bare", { cidr: "10.30.0.0/24" }, { interface: undefined }),
    claim("web-1", mac(1)),
    claim("web-2", { macAddress: mac(2), networkName: "default/bare" }),
  );
  await Promise.all([cluster.startController(), cluster.startAgent(b)]);
  await served("bare", "AttachmentMissing");

  const agent = await cluster.startAgent(a, { flags: ["--nic=eth0"] });
  await Promise.all([served("lab", "Served", ["node-a"]), served("bare", "Served", ["node-a"])]);
  for (const n of [1, 2]) {
    const wire = Wire.open(await cluster.addGuest({ mac: mac(n) }));
    const address = await addressOf(cluster, `web-${n}`);
    await eventually(async () => expect((await wire.lease(mac(n), { timeoutMs: 1000 })).address).toBe(address));
    wire.close();
  }

  await agent.stop();
  await cluster.startAgent(a);
  await served("bare", "AttachmentMissing");
});
