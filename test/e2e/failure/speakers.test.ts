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

test("with the ARP speaker dead and the API server down, a lease takes one try, and unicast renewals succeed", async () => {
  const site = await Site.open(cluster, 3);
  const { primary, secondary, standbys } = await site.roles();
  const { node } = standbys[0]!;
  const [running, booting] = await Promise.all([site.addMachine(node), site.addMachine(node)]);
  // dhcpcd keeps to unicast until T2, where udhcpc would soon broadcast.
  const veteran = startClient(running.guest, "dhcpcd");
  await veteran.renew();

  await cluster.api.stop();
  await primary.node.powerOff();
  await expect.poll(() => isInTouch(secondary)).toBe(false);

  async function bootAndRenew({ guest, address }: typeof booting) {
    const [sent, received] = [sentBy(guest), Wire.open(guest)];
    const client = startClient(guest, "dhcpcd");
    expect((await client.bound()).address).toBe(address);
    expect(requestsOf(sent, guest.mac)).toEqual(["DISCOVER", "REQUEST"]);
    expect(sendersOf(received, guest.mac, "OFFER")).toEqual([secondary.port]);
    expect(sendersOf(received, guest.mac, "ACK")).toEqual([secondary.port]);
    // A survivor answers ARP on the kernel's retry, which the client does not notice.
    expect(await client.renew()).toMatchObject({ event: "RENEW", address });
    expect(requestsOf(sent, guest.mac)).toEqual(["DISCOVER", "REQUEST", "REQUEST"]);
  }

  // Bridges do not flood a MAC that they have learnt, so frames for the dead port are lost until the guest asks anew.
  async function renewWithDeadPortCached({ guest, address }: typeof running) {
    // As the entry would be by T1.
    await guest.ip(`neighbour change ${site.serverIP} lladdr ${primary.port} dev eth0 nud stale`);
    const sent = sentBy(guest);
    expect(await veteran.renew({ timeoutMs: 60_000 })).toMatchObject({ event: "RENEW", address });
    const targets = sent.frames.filter((frame) => !isArp(frame, 0, frame.length)).map((frame) => macText(frame));
    expect(targets[0]).toBe(primary.port);
    expect([secondary.port, standbys[0]!.port]).toContain(targets.at(-1));
  }

  // In this order, since a stand-by's broadcast answer to one guest's ARP would also mend the other's cache.
  await renewWithDeadPortCached(running);
  await bootAndRenew(booting);
});
