import { once } from "node:events";
import { createServer } from "node:net";
import { expect, test } from "vitest";
import { buildRequest } from "#dhcp/client";
import { API_ADDRESS, Network } from "#sandbox/network";
import { Wire } from "#sandbox/wire";
import { DHCP_CLIENTS, HURRIED_DHCLIENT, startClient } from "../../harness/dhcp.js";
import { needs } from "../../harness/needs.js";
import { mac } from "../../harness/objects.js";

const network = await Network.open();

const DIAL = `net.connect(7, process.argv[1], () => end("connected")).on("error", ({ code }) => end(code));
const end = (outcome) => process.stdout.write(outcome, () => process.exit());
setTimeout(end, Number(process.argv[2]), "silence");`;
const dial = (host, address, waitMs = 30_000) => host.run(process.execPath, "-e", DIAL, address, String(waitMs));

test("the sandbox has no route out", async () => {
  expect(await network.host.ip("route show default")).toBe("");
});

test("a management link can be cut, black-holed and restored", async () => {
  await once(createServer().listen(7, API_ADDRESS), "listening");
  const node = await network.addNode("flaky");
  expect(await dial(node, API_ADDRESS)).toBe("connected");
  await node.cutManagement();
  expect(await dial(node, API_ADDRESS)).toBe("ENETUNREACH");
  await node.restoreManagement();
  await node.blackHoleManagement();
  expect(await dial(node, API_ADDRESS, 4000)).toBe("silence");
  await node.restoreManagement();
  expect(await dial(node, API_ADDRESS)).toBe("connected");
});

test("a power-off kills the programs of a node and its guests", async () => {
  const node = await network.addNode("doomed");
  const guest = await network.addGuest({ node, mac: mac(100) });
  const programs = [node.spawn(["cat"]), guest.spawn(["cat"])];
  await node.powerOff();
  for (const { exited } of programs) expect((await exited).signal).toBe("SIGKILL");
  expect(await node.ip("link show eth0")).not.toContain("LOWER_UP");
});

test("a wire carries frames between guests on different nodes", async () => {
  const nodes = await Promise.all([network.addNode("left"), network.addNode("right")]);
  const guests = await Promise.all(nodes.map((node, i) => network.addGuest({ node, mac: mac(200 + i) })));
  const [speaker, listener] = guests.map((guest) => Wire.open(guest));
  const frame = buildRequest({ type: "DISCOVER", mac: mac(200), xid: 1 });
  speaker.send(frame);
  await expect.poll(() => listener.frames).toEqual([frame]);
  expect(speaker.frames).toEqual([]);
  speaker.close();
  listener.close();
});

test("a wire shows a frame before the event loop has turned", async () => {
  const guests = await Promise.all([210, 211].map((index) => network.addGuest({ mac: mac(index) })));
  const [speaker, listener] = guests.map((guest) => Wire.open(guest));
  const frame = buildRequest({ type: "DISCOVER", mac: mac(210), xid: 1 });
  speaker.send(frame);
  const deadline = performance.now() + 30_000;
  while (listener.frames.length === 0 && performance.now() < deadline);
  expect(listener.frames).toEqual([frame]);
  speaker.close();
  listener.close();
});

test.each(DHCP_CLIENTS)("%s binds, renews and rebinds with an independent server on another node", async (name) => {
  needs("dnsmasq");
  const [near, far] = await Promise.all([network.addNode("near"), network.addNode("far")]);
  await far.ip("address add 10.30.0.2/24 dev br0");
  const server = far.spawn([
    ..."dnsmasq --no-daemon --conf-file=/dev/null --port=0 --leasefile-ro --no-ping".split(" "),
    ..."--dhcp-range=10.30.0.9,10.30.0.9,1h --dhcp-option=15,lab.example --dhcp-option=58,7 --dhcp-option=59,9".split(
      " ",
    ),
  ]);
  const guest = await network.addGuest({ node: near, mac: mac(1) });
  try {
    await server.printed("DHCP, IP range");
    const client = startClient(guest, name, { config: name === "dhclient" ? HURRIED_DHCLIENT : "" });
    const lease = { address: "10.30.0.9", serverIP: "10.30.0.2", leaseTime: 3600 };
    const bound = await client.bound();
    expect(bound).toMatchObject({ ...lease, event: "BOUND" });
    expect(Object.values(bound.options)).toContain("lab.example");
    expect(await client.renew()).toMatchObject({ ...lease, event: "RENEW" });
    expect(await client.rebind()).toMatchObject({ ...lease, event: name === "dhcpcd" ? "REBIND" : "RENEW" });
  } finally {
    await Promise.all([guest, near, far].map((machine) => machine.destroy()));
  }
});
