import { beforeEach, expect, test } from "vitest";
import { IPPool } from "#api/kinds";
import { AGENT_LEASE_LABEL } from "#api/names";
import { toAddress } from "#ipam/address";
import { Lease } from "#kube/kinds";
import { arpSender, arpTarget, isArp } from "#link/arp";
import { macText } from "#link/mac";
import { BERTH_NAMESPACE } from "#sandbox/identities";
import { Wire } from "#sandbox/wire";
import { useCluster } from "../../harness/cluster.js";
import { getLease } from "../../harness/dhcp.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";
import { offered, segmentOf, startLab } from "./lab.fixture.js";

const cluster = await useCluster();
beforeEach(() => cluster.reset());

const expectSegment = (node, like) => expect.poll(() => segmentOf(cluster, node.name)).toMatchObject(like);
const portsOf = async (node) => (await node.ip("link show")).match(/^\d+: berth[\w-]+/gm) ?? [];

test("a bridge that comes late is served, and the node without it is named on the pool", async () => {
  const [node, witness] = await Promise.all([cluster.addNode("node-a"), cluster.addNode("witness")]);
  const [, , idle] = await Promise.all([
    cluster.startController(),
    cluster.startAgent(node),
    cluster.startAgent(witness),
  ]);
  await cluster.apply(pool("lab", {}, { interface: "br1" }), claim("web-1", mac(1)));
  await expectSegment(node, { interface: "br1", ready: false, reason: "InterfaceNotFound" });

  await node.ip("link add br1 up type bridge");
  const guest = await cluster.addGuest({ node, bridge: "br1", mac: mac(1) });
  expect((await getLease(guest)).address).toBe(await addressOf(cluster, "web-1"));
  await expect
    .poll(async () => (await cluster.get(IPPool, "lab")).status.conditions.find(({ type }) => type === "Served"))
    .toMatchObject({ status: "True", message: expect.stringMatching(/witness: .*no interface br1/) });
  expect((await idle.get("/readyz")).status).toBe(200);
});

test("the port follows a bridge that flaps, changes its MTU, and is deleted and made again", async () => {
  const { node, guest, wire, address, agent } = await startLab(cluster);
  const { port, mac: portMac } = await segmentOf(cluster, node.name);

  await node.ip("link set br0 down");
  await expectSegment(node, { ready: false, reason: "InterfaceDown" });
  await node.ip(...Array.from({ length: 10 }, () => ["link set br0 down", "link set br0 up"]).flat());
  await expectSegment(node, { ready: true });
  await offered(wire, mac(1), { address });

  await node.ip("link set eth0 mtu 9000", `link set ${guest.port} mtu 9000`);
  await expect.poll(() => node.ip(`link show ${port}`)).toContain("mtu 9000");

  await node.ip("link delete br0");
  await expectSegment(node, { ready: false, reason: "InterfaceNotFound" });
  await expect.poll(() => portsOf(node)).toEqual([]);
  const remake = ["link add br0 up type bridge", `link set ${guest.port} master br0`];
  await node.ip(...remake);
  await offered(wire, mac(1), { address, port: portMac });

  await node.ip("link delete br0", ...remake);
  await offered(wire, mac(1), { address });
  expect(agent.logs).not.toContain('"level":"error"');
});

test.each([
  ["deleted", (port) => `link delete ${port}`],
  ["taken down", (port) => `link set ${port} down`],
  ["taken out of its bridge", (port) => `link set ${port}b nomaster`],
])("a port that is %s is put right", async (_name, damage) => {
  const { node, wire, address } = await startLab(cluster);
  await node.ip(damage((await segmentOf(cluster, node.name)).port));
  expect((await offered(wire, mac(1))).address).toBe(address);
});

test("a plain interface is served through a macvlan", async () => {
  const node = await cluster.addNode("node-a");
  await node.ip("link delete br0");
  await Promise.all([cluster.startController(), cluster.startAgent(node)]);
  await cluster.apply(pool("lab", {}, { interface: "eth0" }), claim("metal", mac(1)));
  const metal = await cluster.addGuest({ mac: mac(1) });
  await offered(Wire.open(metal), mac(1), { address: await addressOf(cluster, "metal") });
  await node.cutUplink();
  await expectSegment(node, { ready: false, reason: "NoCarrier" });
});

test("a crash's port is adopted, and the port goes with its pool", async () => {
  const { node, agent, wire } = await startLab(cluster);
  const ports = await portsOf(node);
  expect(ports).toHaveLength(2);
  await agent.kill();
  await agent.start().ready();
  await offered(wire, mac(1));
  expect(await portsOf(node)).toEqual(ports);

  await cluster.delete(IPPool, "lab");
  await expect.poll(() => portsOf(node)).toEqual([]);
  await expect.poll(() => segmentOf(cluster, node.name)).toBeUndefined();
});

test("a Primary that stops gives up its Lease and its port, and its successor announces serverIP", async () => {
  const { nodes, agents, wire } = await startLab(cluster, { names: ["node-a", "node-b"] });
  const [primary, secondary] = (await cluster.get(IPPool, "lab")).status.speakers;
  const index = nodes.findIndex(({ name }) => name === primary);
  const lease = () => cluster.get(Lease, `${BERTH_NAMESPACE}/${primary}`);
  expect(await lease()).toMatchObject({
    metadata: { labels: { [AGENT_LEASE_LABEL]: "true" } },
    spec: { holderIdentity: primary, leaseDurationSeconds: 30 },
  });
  wire.frames.length = 0;

  expect(await agents[index].stop()).toMatchObject({ code: 0 });
  expect((await lease()).spec.holderIdentity).toBe("");
  expect(await portsOf(nodes[index])).toEqual([]);
  const serverIP = toAddress("10.20.0.2");
  const announcers = () =>
    wire.frames
      .filter((frame) => isArp(frame, 0, frame.length))
      .filter((frame) => arpSender(frame, 0) === serverIP && arpTarget(frame, 0) === serverIP)
      .map((frame) => macText(frame, 6));
  await expect.poll(announcers).toContain((await segmentOf(cluster, secondary)).mac);
});

test("an agent that only serves DHCP listens on its own port, and on none of the host's interfaces", async () => {
  const { node } = await startLab(cluster);
  const sockets = await node.run("ss", "--packet", "--all", "--no-header");
  expect(sockets.trim().split("\n")).toEqual([expect.stringMatching(/:berth/)]);
});
