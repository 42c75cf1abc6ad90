import { beforeEach, expect, test } from "vitest";
import { IPPool, NodeState, VirtualMachineNetworkConfig } from "#api/kinds";
import { toAddress } from "#ipam/address";
import { findCondition } from "#kube/conditions";
import { arpSender, isArp } from "#link/arp";
import { isPortMac } from "#link/mac";
import { eventually } from "#sandbox/eventually";
import { Wire } from "#sandbox/wire";
import { useCluster } from "../../harness/cluster.js";
import { needs } from "../../harness/needs.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";
import { offered } from "../dhcp/lab.fixture.js";

const cluster = await useCluster();
beforeEach(() => cluster.reset());

const SLOW = { timeout: 90_000, interval: 200 };
const conditionOf = async (type, name = "lab") => findCondition(await cluster.get(IPPool, name), type);
const conflict = async () => (await conditionOf("Conflict"))?.message;

async function start(...names) {
  const nodes = await Promise.all(names.map((name) => cluster.addNode(name)));
  const [controller, ...agents] = await Promise.all([
    cluster.startController(),
    ...nodes.map((node) => cluster.startAgent(node)),
  ]);
  return { nodes, controller, agents };
}

async function machineAt(n, ...addresses) {
  const guest = await cluster.addGuest({ mac: mac(n) });
  await guest.ip(...addresses.map((address) => `address add ${address}/24 dev eth0`));
  return guest;
}

const speak = (guest, from) =>
  guest.ip(`route replace 10.20.0.254 dev eth0 src ${from}`, "neighbour replace 10.20.0.254 dev eth0 use");

test("a foreign server, squatters and a contested serverIP are found, outlast a restart, and expire", async () => {
  needs("dnsmasq");
  const { controller, agents } = await start("node-a");
  const [foreign, squatter] = await Promise.all([machineAt(50, "10.20.0.2"), machineAt(51, "10.20.0.10")]);
  const dnsmasq = foreign.spawn([
    ..."dnsmasq --no-daemon --conf-file=/dev/null --port=0 --leasefile-ro --no-ping".split(" "),
    ..."--dhcp-range=10.20.0.220,10.20.0.230,1h --dhcp-option=15,rogue.example".split(" "),
  ]);
  await dnsmasq.printed("DHCP, IP range");
  const wire = Wire.open(await cluster.addGuest({ mac: mac(1) }));
  await cluster.apply(pool("lab", { pool: { start: "10.20.0.10", end: "10.20.0.11" } }));

  await expect.poll(conflict).toMatch(`${mac(51)} uses the free address 10.20.0.10`);
  await expect.poll(conflict).toMatch(/Another DHCP server, 10\.20\.0\.2 \(52:54:00:00:00:32\).*"rogue\.example"/);
  await expect.poll(conflict).toMatch(`${mac(50)} uses the serverIP 10.20.0.2, and had it first`);
  await expect.poll(() => controller.metric("berth_pool_conflicts", { reason: "ForeignServer" })).toBe(1);
  await expect.poll(async () => (await cluster.get(IPPool, "lab")).status.ipv4.available).toBe(1);

  await cluster.apply(claim("web-1", mac(1)));
  expect(await addressOf(cluster, "web-1")).toBe("10.20.0.11");
  await offered(wire, mac(1), { address: "10.20.0.11" });
  await cluster.apply(claim("web-2", mac(2)));
  const waiting = async () => JSON.stringify((await cluster.get(VirtualMachineNetworkConfig, "web-2")).status);
  await expect.poll(waiting).toMatch("Other machines use every free address");

  const before = await conditionOf("Conflict");
  await agents[0].stop();
  await agents[0].start().ready();
  await controller.stop();
  await controller.start().ready();
  await cluster.apply(claim("web-3", mac(3)));
  await eventually(async () => (await cluster.get(VirtualMachineNetworkConfig, "web-3")).status);
  expect(await waiting()).toMatch("Other machines use every free address");
  expect(await conditionOf("Conflict")).toEqual(before);

  const claimsServerIP = (frame) =>
    isArp(frame, 0, frame.length) && isPortMac(frame, 6) && arpSender(frame, 0) === toAddress("10.20.0.2");
  expect(wire.frames.filter(claimsServerIP)).toEqual([]);
  await Promise.all([foreign.destroy(), squatter.destroy()]);
  expect(await addressOf(cluster, "web-2")).toBe("10.20.0.10");
  await expect.poll(() => wire.frames.some(claimsServerIP)).toBe(true);
  await expect.poll(() => conditionOf("Conflict"), SLOW).toMatchObject({ status: "False", reason: "NoConflict" });
});

test("agents flag neither each other nor lawful machines, but hear squatters, a DECLINE and a proxy", async () => {
  needs("busybox");
  const { nodes } = await start("node-a", "node-b");
  const lawful = ["10.20.0.1", "10.20.0.12", "10.20.0.13", "10.20.0.240"];
  const [neighbour, guest] = await Promise.all([
    machineAt(50, ...lawful),
    cluster.addGuest({ node: nodes[0], mac: mac(1) }),
  ]);
  const range = { start: "10.20.0.10", end: "10.20.0.200", exclude: ["10.20.0.12"] };
  await cluster.apply(pool("lab", { pool: range, reservations: [{ address: "10.20.0.13" }] }), claim("web-1", mac(1)));
  const address = await addressOf(cluster, "web-1");
  const findings = async () =>
    (await Promise.all(nodes.map(({ name }) => cluster.get(NodeState, name)))).map(({ status }) => status?.findings);

  const far = await machineAt(51, "10.20.0.150");
  const machines = [{ address: "10.20.0.150", mac: mac(51) }];
  await eventually(async () => {
    for (const from of lawful) await speak(neighbour, from);
    await speak(far, "10.20.0.150");
    expect(await findings()).toEqual([[{ interface: "br0", machines }], [{ interface: "br0", machines }]]);
  });

  await far.ip(`address add ${address}/24 dev eth0`);
  guest.spawn("busybox udhcpc -f -a -i eth0 -s /bin/true".split(" "));
  await expect.poll(conflict).toMatch(`default/web-1 (${mac(1)}) declined ${address}`);
  await expect.poll(conflict).toMatch(`${mac(51)} uses ${address}, which VirtualMachineNetworkConfig default/web-1`);
  expect(await addressOf(cluster, "web-1")).toBe(address);

  await neighbour.ip("route add local 10.21.0.0/24 dev lo");
  await cluster.apply(pool("proxied", { cidr: "10.21.0.0/24", serverIP: "10.21.0.2" }));
  await expect.poll(async () => (await conditionOf("Conflict", "proxied"))?.reason).toBe("ProxyARP");
  await expect.poll(async () => (await cluster.get(IPPool, "proxied")).status.ipv4.available).toBe(253);
  expect((await conditionOf("Served")).reason).toBe("Served");
});

test("nodes that cannot hear each other are named until they can", async () => {
  const { nodes, controller } = await start("node-a", "node-b");
  await nodes[1].cutUplink();
  await cluster.apply(pool("lab"));
  await expect
    .poll(() => conditionOf("Served"), SLOW)
    .toMatchObject({
      status: "True",
      reason: "NodeIsolated",
      message: expect.stringMatching(/node-a, node-b: .*VLAN/),
    });
  await expect.poll(() => controller.metric("berth_pool_isolated_nodes")).toBe(2);
  await nodes[1].restoreUplink();
  await expect.poll(() => conditionOf("Served")).toMatchObject({ reason: "Served" });
});
