import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import { beforeEach, expect, test } from "vitest";
import { isArp } from "#link/arp";
import { macText } from "#link/mac";
import { Wire } from "#sandbox/wire";
import { useCluster } from "../../harness/cluster.js";
import { getLease, startClient } from "../../harness/dhcp.js";
import { answered, dropped, isInTouch, requestsOf, Site, sendersOf, sentBy } from "../../harness/site.js";

const cluster = await useCluster();
beforeEach(async () => {
  await cluster.reset();
  await cluster.startController();
});

/** Forwards port 443 of `address` to the API server, as kube-proxy would. */
async function kubeconfigThrough(address: string): Promise<string> {
  const { api, network } = cluster;
  await network.host.ip(`address add ${address}/32 dev management`);
  const forwarder = createServer((client) => pipeline(client, connect(api.port, api.address), client, () => {}));
  await once(forwarder.listen(443, address).unref(), "listening");
  const path = api.writeKubeconfig();
  writeFileSync(path, readFileSync(path, "utf8").replace(api.url, `https://${address}`));
  return path;
}

test("with both speakers dead, one of three stand-bys gives the lease on the first retry", async () => {
  const site = await Site.open(cluster, 5);
  const { primary, secondary, standbys } = await site.roles();
  const [tap, ...machines] = await Promise.all([site.tap(), ...standbys.map(({ node }) => site.addMachine(node))]);
  await Promise.all([primary.node.powerOff(), secondary.node.powerOff()]);

  await Promise.all(machines.map(async ({ guest, address }) => expect((await getLease(guest)).address).toBe(address)));
  // Every stand-by has then answered or given way, so no offer is still to come.
  for (const standby of standbys) {
    const turns = async () => (await answered(standby, "OFFER")) + (await dropped(standby, "SiblingAnswered"));
    await expect.poll(turns).toBeGreaterThanOrEqual(machines.length);
  }
  for (const { guest } of machines) {
    expect(requestsOf(tap, guest.mac)).toEqual(["DISCOVER", "DISCOVER", "REQUEST"]);
    expect(sendersOf(tap, guest.mac, "OFFER").length).toBeLessThan(standbys.length);
    expect(standbys.map(({ port }) => port)).toContain(sendersOf(tap, guest.mac, "ACK")[0]);
  }
  // Two stand-bys whose hashed waits nearly coincide may both speak, which is harmless.
  expect(machines.map(({ guest }) => sendersOf(tap, guest.mac, "OFFER").length)).toContain(1);
  expect(machines.map(({ guest }) => sendersOf(tap, guest.mac, "ACK").length)).toContain(1);
});

test("a witness node without the network is named in the pool's status, and ten guests get leases", async () => {
  const site = await Site.open(cluster, 2);
  const witness = await site.addNode();
  await witness.ip("link delete br0");
  await cluster.startAgent(witness);

  await Promise.all(
    Array.from({ length: 10 }, async (_, index) => {
      const { guest, address } = await site.addMachine(site.members[index % 2]!.node);
      expect((await getLease(guest)).address).toBe(address);
    }),
  );
  await expect
    .poll(async () => (await site.status()).served)
    .toMatchObject({ status: "True", message: expect.stringMatching(`Node ${witness.name}: .*br0`) });
  expect((await site.status()).speakers).not.toContain(witness.name);
});

test("a pool that covers the route to the API server is served, and no host's routes change", async () => {
  const service = "10.96.0.1";
  const site = await Site.open(cluster, 2, { cidr: "10.0.0.0/8" });
  const node = await site.addNode();
  // As in a cluster, the agent reaches the API server at a service address, by its default route.
  await node.ip(`route add default via ${cluster.api.address}`);
  const kubeconfig = await kubeconfigThrough(service);
  const routes = () => node.run("ip", "-4", "route", "show", "table", "all");
  const before = await routes();
  const member = await site.addMember(node, [`--kubeconfig=${kubeconfig}`]);
  for (const { agent } of site.members.filter((other) => other !== member)) await agent.stop();

  const { guest, address } = await site.addMachine(node);
  const wire = Wire.open(guest);
  expect(await getLease(guest)).toMatchObject({ address, options: { subnet: "255.0.0.0" } });
  expect(sendersOf(wire, guest.mac, "ACK")).toEqual([member.port]);
  expect(await isInTouch(member)).toBe(true);
  expect(await routes()).toBe(before);
  expect(await node.run("ss", "-Htn", "state", "established")).toContain(`${service}:443`);
});

test("with the ARP speaker dead and the API server down, leases and unicast renewals take one try", async () => {
  const site = await Site.open(cluster, 3);
  const { primary, secondary, standbys } = await site.roles();
  const { node } = standbys[0]!;
  const [tap, running, booting] = await Promise.all([site.tap(), site.addMachine(node), site.addMachine(node)]);
  // Not udhcpc, which now and then misses a quick answer to its renewal and asks again.
  const client = startClient(running.guest, "dhcpcd");
  await client.renew();
  const serverMac = () => running.guest.ip(`neighbour show ${site.serverIP}`);
  expect(await serverMac()).toContain(primary.port);

  await cluster.api.stop();
  await primary.node.powerOff();
  await expect.poll(() => isInTouch(secondary)).toBe(false);

  const wire = Wire.open(booting.guest);
  expect((await getLease(booting.guest)).address).toBe(booting.address);
  expect(requestsOf(tap, booting.guest.mac)).toEqual(["DISCOVER", "REQUEST"]);
  expect(wire.replies.map(({ type, from }) => [type, from.mac])).toEqual([
    ["OFFER", secondary.port],
    ["ACK", secondary.port],
  ]);

  // The guest still sends to the dead port's MAC, which the switch now floods.
  const [sent, renewals] = [sentBy(running.guest), Wire.open(running.guest)];
  expect(await client.renew()).toMatchObject({ event: "RENEW", address: running.address });
  expect(sendersOf(renewals, running.guest.mac, "ACK")).toEqual([secondary.port]);
  expect(requestsOf(sent, running.guest.mac)).toEqual(["REQUEST"]);
  expect(macText(sent.frames.find((frame) => !isArp(frame, 0, frame.length))!)).toBe(primary.port);

  // With nothing cached it must find the server by ARP, which a survivor answers on the kernel's retry.
  await running.guest.ip("neighbour flush dev eth0");
  expect(await client.renew()).toMatchObject({ event: "RENEW", address: running.address });
  expect(await serverMac()).toMatch(new RegExp(`${secondary.port}|${standbys[0]!.port}`));
  expect(requestsOf(sent, running.guest.mac)).toEqual(["REQUEST", "REQUEST"]);
});
