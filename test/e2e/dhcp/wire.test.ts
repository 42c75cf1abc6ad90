import { describe, expect, test } from "vitest";
import { IPBlock, IPPool, VirtualMachineNetworkConfig } from "#api/kinds";
import { NETWORK_LABEL, networkLabel } from "#api/names";
import { accept } from "#dhcp/client";
import { checksumsHold } from "#dhcp/exchange.fixture";
import { findCondition } from "#kube/conditions";
import { useCluster } from "../../harness/cluster.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";
import { dropped, expectSilence, offered, segmentOf, startLab } from "./lab.fixture.js";

const cluster = await useCluster();
const reservations = [{ address: "10.20.0.5", macAddress: mac(5), hostname: "nas" }];
const lab = await startLab(cluster, { config: { reservations } });
const { agent, guest, node, wire, address } = lab;
const serverId = "10.20.0.2";

async function addMachine(name, macAddress, networkName = "default/lab") {
  await cluster.apply(claim(name, { macAddress, networkName }));
  return offered(wire, macAddress.toLowerCase(), { address: await addressOf(cluster, name) });
}

describe("silence", () => {
  test.each([
    ["a stranger's DISCOVER", { type: "DISCOVER", mac: mac(99) }, "UnknownMac"],
    ["a stranger's REQUEST", { type: "REQUEST", mac: mac(99), requested: address }, "UnknownMac"],
    ["the choice of another server", { type: "REQUEST", requested: "10.20.0.9", serverId: "10.20.0.3" }, "OtherServer"],
    ["an offer that this agent did not make", { type: "REQUEST", requested: "10.20.0.9", serverId }, "NotOffered"],
    ["a relay outside the pool", { type: "DISCOVER", giaddr: "192.0.2.1" }, "ForeignRelay"],
    ["a frame for another machine", { type: "DISCOVER", to: { mac: mac(98) } }, "OtherDestination"],
    ["a RELEASE", { type: "RELEASE", ciaddr: address, serverId }, "Released"],
  ])("for %s", (_name, request, reason) => expectSilence(lab, { mac: mac(1), ...request }, reason));
});

test("a DECLINE moves no address, and a burst of them is one log line", async () => {
  for (let i = 0; i < 50; i++) wire.request({ type: "DECLINE", mac: mac(1), requested: address, serverId });
  await expect.poll(() => dropped(agent, "Declined")).toBe(50);
  await expect.poll(() => agent.logs.match(/declined its address/g)).toHaveLength(1);
  expect((await wire.lease(mac(1))).address).toBe(address);
});

test("a machine that reboots with an old address gets a NAK, then its own", async () => {
  const nak = await wire.ask({ type: "REQUEST", mac: mac(1), requested: "10.20.0.81" });
  expect(nak).toMatchObject({ type: "NAK", address: "0.0.0.0", to: { address: "255.255.255.255" } });
  expect((await wire.lease(mac(1))).address).toBe(address);
});

test("a guest on the agent's node gets complete checksums", async () => {
  await wire.lease(mac(1));
  expect(checksumsHold(wire.frames.findLast((frame) => frame.readUInt16BE(12) === 0x0800))).toBe(true);
});

test("the guest's own stack resolves serverIP to the port", async () => {
  await guest.ip(`address add ${address}/24 dev eth0`, `neighbour replace ${serverId} dev eth0 use`);
  const { mac: portMac } = await segmentOf(cluster, node.name);
  await expect.poll(() => guest.ip(`neighbour show ${serverId}`)).toContain(portMac);
  await guest.ip("address flush dev eth0");
  const to = { mac: portMac, address: serverId };
  const ack = await wire.ask({ type: "REQUEST", mac: mac(1), ciaddr: address, to });
  expect(ack).toMatchObject({ type: "ACK", address, to: { mac: mac(1), address } });
});

test("two machines with one client identifier get two addresses", async () => {
  const options = { 61: Buffer.from("from one snapshot") };
  const twin = await addMachine("twin", mac(2));
  const first = await wire.ask({ type: "DISCOVER", mac: mac(1), options });
  const second = await wire.ask({ type: "DISCOVER", mac: mac(2), options, from: { mac: mac(1) }, broadcast: true });
  expect([first.address, second.address]).toEqual([address, twin.address]);
  expect(twin.address).not.toBe(address);
  expect(second.options.get(61)).toEqual(options[61]);
});

test("a machine behind a relay is answered through it", async () => {
  const relayed = { giaddr: "10.20.0.1", from: { mac: mac(1) }, options: { 82: Buffer.of(1, 2, 0, 7) } };
  const offer = await wire.ask({ type: "DISCOVER", mac: mac(5), broadcast: true, ...relayed });
  expect(offer).toMatchObject({ address: "10.20.0.5", to: { mac: mac(1), address: "10.20.0.1", port: 67 } });
  expect([...offer.options].at(-1)).toEqual([82, relayed.options[82]]);
  expect(await wire.ask({ ...accept(offer), ...relayed })).toMatchObject({ type: "ACK", broadcast: true });
});

test("the host name is the VM's or the reservation's", async () => {
  expect(String((await offered(wire, mac(1))).options.get(12))).toBe("web-1");
  expect(String((await offered(wire, mac(5))).options.get(12))).toBe("nas");
});

test("a MAC in capitals is served, until its claim is deleted", async () => {
  const { mac: chaddr } = await addMachine("capitals", "FA:CF:8E:50:82:FC");
  const known = await agent.metric("berth_agent_known_macs");
  await cluster.delete(VirtualMachineNetworkConfig, "capitals");
  await expect.poll(() => agent.metric("berth_agent_known_macs")).toBe(known - 1);
  await expectSilence(lab, { type: "DISCOVER", mac: chaddr }, "UnknownMac");
});

test.each([
  ["a CIDR with host bits", "hostbits", "192.168.30.1/24", "ffffff00", 20],
  ["a pool that covers the API server's address", "wide", "198.0.0.0/8", "ff000000", 21],
])("%s is served beside another pool, with no change to the host's routes", async (_name, name, cidr, mask, n) => {
  const routes = await node.run("ip", "route", "show", "table", "all");
  await cluster.apply(pool(name, { cidr }));
  const offer = await addMachine(name, mac(n), `default/${name}`);
  expect(offer.options.get(1).toString("hex")).toBe(mask);
  await expect.poll(async () => (await cluster.get(IPPool, name)).status?.serverIP).toBe(offer.serverId);
  expect((await wire.lease(mac(1))).address).toBe(address);
  expect(await node.run("ip", "route", "show", "table", "all")).toBe(routes);
});

test("a pool named unlike its network is served, with a jumbo MTU below the bridge's", async () => {
  await node.ip("link set br0 mtu 3500");
  await cluster.apply(pool("net-101", { cidr: "10.100.0.0/24", mtu: 3450 }, { networkName: "default/net-100" }));
  const offer = await addMachine("jumbo", mac(22), "default/net-100");
  expect(offer.options.get(26).readUInt16BE()).toBe(3450);
});

test("a known machine is answered throughout changes to the set of networks", async () => {
  const before = await dropped(agent, "UnknownMac");
  let changing = true;
  const load = (async () => {
    while (changing) await wire.lease(mac(1));
  })();
  for (const n of [31, 32, 33]) {
    await cluster.apply(pool(`extra-${n}`, { cidr: `10.${n}.0.0/24` }));
    await agent.process.printed(`default/extra-${n}`);
    await cluster.delete(IPPool, `extra-${n}`);
  }
  changing = false;
  await load;
  expect(await dropped(agent, "UnknownMac")).toBe(before);
});

test("a block in another namespace cannot speak for the network", async () => {
  await cluster.addNamespace("tenant");
  const entries = { "10.20.0.66": { owner: "x", pool: "default/lab", mac: mac(66), since: "2000-01-01T00:00:00Z" } };
  await cluster.client.create(IPBlock, {
    metadata: { name: "lab-10-20-0-0", namespace: "tenant", labels: { [NETWORK_LABEL]: networkLabel("default/lab") } },
    spec: { network: "default/lab", cidr: "10.20.0.0/24", entries },
  });
  // This later change arrives on the same watch.
  await addMachine("later", mac(3));
  await expectSilence(lab, { type: "DISCOVER", mac: mac(66) }, "UnknownMac");
});

test("of two networks on one segment that give out one address, only the first holder is answered", async () => {
  await cluster.apply(pool("twin", { serverIP: "10.20.0.3" }));
  await cluster.apply(claim("second", { networkName: "twin", macAddress: mac(70), ipAddress: address }));
  await cluster.apply(claim("apart", { networkName: "twin", macAddress: mac(71), ipAddress: "10.20.0.250" }));
  await offered(wire, mac(71), { address: "10.20.0.250" });
  await expectSilence(lab, { type: "DISCOVER", mac: mac(70) }, "SegmentShared");
  await offered(wire, mac(1), { address });
  const conflict = async (name) => findCondition(await cluster.get(IPPool, name), "Conflict").message;
  await expect.poll(() => conflict("lab")).toContain("Pool default/twin");
  await expect.poll(() => conflict("twin")).toContain("Pool default/lab");
  await cluster.delete(IPPool, "twin");
  await expect.poll(() => conflict("lab")).not.toContain("twin");
});
