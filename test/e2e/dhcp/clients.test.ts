import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { IPPool } from "#api/kinds";
import { Message } from "#dhcp/message";
import { Wire } from "#sandbox/wire";
import { useCluster } from "../../harness/cluster.js";
import { DHCP_CLIENTS, getLease, HURRIED_DHCLIENT, startClient } from "../../harness/dhcp.js";
import { addressOf, claim, mac } from "../../harness/objects.js";
import { dropped, offered, startLab } from "./lab.fixture.js";

const cluster = await useCluster();
beforeEach(() => cluster.reset());

/** Where each REQUEST that extends a lease was sent. */
function renewalsSeen(tap) {
  const message = new Message();
  return tap.frames.flatMap((frame) => {
    if (message.read(frame, 0, frame.length) || message.type !== "REQUEST" || message.ciaddr === 0) return [];
    return message.envelope.target === 0xffffffff ? "broadcast" : "unicast";
  });
}

test("udhcpc, dhclient and dhcpcd each bind, renew by unicast and rebind, with two agents answering", async () => {
  const { nodes, agents, wire } = await startLab(cluster, { names: ["node-a", "node-b"], config: { leaseTime: 20 } });
  const lifecycle = async (name, i) => {
    await cluster.apply(claim(name, mac(10 + i)));
    const address = await addressOf(cluster, name);
    const guest = await cluster.addGuest({ node: nodes[i % 2], mac: mac(10 + i) });
    const tap = Wire.open(guest.parent, guest.port);
    await offered(wire, guest.mac, { address });
    const heard = Wire.open(guest);
    const client = startClient(guest, name, { config: name === "dhclient" ? HURRIED_DHCLIENT : "" });
    const lease = { address, serverIP: "10.20.0.2" };

    expect(await client.bound()).toMatchObject({ ...lease, event: "BOUND" });
    expect(await client.renew()).toMatchObject({ ...lease, event: "RENEW" });
    await expect.poll(() => renewalsSeen(tap)[0]).toBe("unicast");
    // Judged on the wire, since udhcpc can miss an answer that beats it to closing the socket it sent from.
    const unanswered = () => {
      const acks = heard.replies.filter(({ type, mac }) => type === "ACK" && mac === guest.mac).length;
      const broadcasts = 1 + renewalsSeen(tap).filter((to) => to === "broadcast").length;
      return broadcasts * agents.length + renewalsSeen(tap).filter((to) => to === "unicast").length - acks;
    };
    await expect.poll(unanswered).toBeLessThanOrEqual(0);
    expect(await client.rebind()).toMatchObject({ ...lease, event: name === "dhcpcd" ? "REBIND" : "RENEW" });
    await expect.poll(() => renewalsSeen(tap)).toContain("broadcast");
  };
  await Promise.all(DHCP_CLIENTS.map(lifecycle));
  for (const agent of agents) {
    await expect
      .poll(() => agent.metric("berth_answers_total", { type: "ACK" }))
      .toBeGreaterThanOrEqual(2 * DHCP_CLIENTS.length);
    expect(await agent.metric("berth_answers_total", { type: "NAK" })).toBe(0);
  }
});

test("every option reaches each client", async () => {
  const { guest } = await startLab(cluster, {
    config: {
      dns: ["10.20.0.1", "1.1.1.1"],
      domainName: "lab.example",
      domainSearch: ["lab.example", "dev.lab.example", "example.org."],
      ntp: ["10.20.0.3"],
      leaseTime: 800,
      mtu: 1450,
      routes: [{ to: "10.99.0.0/16", via: "10.20.0.254" }],
      options: [
        { name: "tftp-server-name", value: "boot.lab.example" },
        { name: "logServer", value: ["10.20.0.7"] },
        { code: 17, hex: "2f:73:72:76" },
      ],
    },
  });
  const isc = {
    subnet_mask: "255.255.255.0",
    routers: "10.20.0.1",
    domain_name_servers: "10.20.0.1 1.1.1.1",
    domain_name: "lab.example",
    ntp_servers: "10.20.0.3",
    dhcp_lease_time: "800",
    dhcp_renewal_time: "400",
    dhcp_rebinding_time: "700",
    interface_mtu: "1450",
    host_name: "web-1",
    tftp_server_name: "boot.lab.example",
    log_servers: "10.20.0.7",
    root_path: "/srv",
  };
  const routes = "10.99.0.0/16 10.20.0.254 0.0.0.0/0 10.20.0.1";
  expect((await getLease(guest, "udhcpc")).options).toMatchObject({
    subnet: "255.255.255.0",
    router: "10.20.0.1",
    dns: "10.20.0.1 1.1.1.1",
    domain: "lab.example",
    search: "lab.example dev.lab.example example.org",
    ntpsrv: "10.20.0.3",
    lease: "800",
    mtu: "1450",
    hostname: "web-1",
    staticroutes: routes,
    msstaticroutes: routes,
    tftp: "boot.lab.example",
    rootpath: "/srv",
  });
  const config = "also request tftp-server-name, log-servers, root-path;";
  expect((await getLease(guest, "dhclient", { config })).options).toMatchObject({
    ...isc,
    domain_search: "lab.example. dev.lab.example. example.org.",
    classless_static_routes: "16 10 99 10 20 0 254 0 10 20 0 1",
  });
  expect((await getLease(guest, "dhcpcd")).options).toMatchObject({
    ...isc,
    domain_search: "lab.example dev.lab.example example.org",
    classless_static_routes: routes,
  });
});

test("dhclient joins a route list that is split, and spills into file and sname", async () => {
  const routes = Array.from({ length: 51 }, (_, i) => ({ to: `10.99.${i}.0/24`, via: "10.20.0.254" }));
  const { guest, wire } = await startLab(cluster, { config: { routes } });
  const { options } = await getLease(guest, "dhclient");
  const expected = [...routes.map((_, i) => `24 10 99 ${i} 10 20 0 254`), "0 10 20 0 1"];
  expect(options.classless_static_routes).toBe(expected.join(" "));
  expect(wire.replies.at(-1).options.get(52)).toEqual(Buffer.of(3));
});

test("an edit of the pool reaches a client when it renews", async () => {
  const { guest, wire, address } = await startLab(cluster, { config: { dns: ["1.1.1.1"] } });
  const client = startClient(guest);
  expect((await client.bound()).options.dns).toBe("1.1.1.1");
  await cluster.patch(IPPool, "lab", { spec: { ipv4Config: { dns: ["8.8.8.8"] } } });
  await expect.poll(async () => (await offered(wire, mac(1))).options.get(6)).toEqual(Buffer.of(8, 8, 8, 8));
  expect(await client.renew()).toMatchObject({ address, options: { dns: "8.8.8.8" } });
});

test("the probes of agents with no API server find a squatter, and do not cost dhcpcd its address", async () => {
  const { agents, guest, wire, address } = await startLab(cluster, { names: ["node-a", "node-b"] });
  await cluster.api.stop();
  for (const agent of agents) await expect.poll(() => agent.metric("berth_agent_in_touch")).toBe(0);

  // Unlike the harness's configuration, this one leaves dhcpcd's conflict detection on.
  const config = join(tmpdir(), "defending.conf");
  writeFileSync(config, "ipv4only\nnoipv4ll\nnodelay\nnodev\n");
  const client = startClient(guest, "dhcpcd", { args: ["-f", config] });
  await client.bound();
  expect(client.process.output).toContain("probing address");
  const rebind = { type: "REQUEST", mac: mac(1), ciaddr: address };
  for (let i = 0; i < 3; i++) await wire.ask(rebind);
  expect(await client.renew()).toMatchObject({ event: "RENEW", address });
  expect(client.process.output).not.toContain("claims");

  const squatter = await cluster.addGuest({ mac: mac(77) });
  await squatter.ip(`address add ${address}/24 dev eth0`);
  for (const agent of agents) {
    await expect
      .poll(() => {
        wire.request(rebind);
        return dropped(agent, "AddressInUse");
      })
      .toBeGreaterThan(0);
  }
});
