import { beforeAll, expect, test } from "vitest";
import { IPPool, NodeState } from "#api/kinds";
import { toAddress } from "#ipam/address";
import { findCondition } from "#kube/conditions";
import { EndpointSlice, SERVICE_NAME_LABEL } from "#kube/networking";
import { ARP_SENDER_MAC, arpSender, arpTarget, isArp, isArpRequest, writeArpRequest } from "#link/arp";
import { macBytes, macText } from "#link/mac";
import { eventually } from "#sandbox/eventually";
import { Wire } from "#sandbox/wire";
import { SITE_LABEL, Site } from "#sites/kinds";
import { LoadBalancers } from "#sites/load-balancer";
import { readBeat } from "../../../apps/agent/announce/beat.js";
import { useCluster, writesBy } from "../../harness/cluster.js";
import { mac, pool } from "../../harness/objects.js";
import { loadBalancer, settled } from "../../harness/services.js";

// Each test goes on from the one before.
const cluster = await useCluster({ audit: true });
const { client } = cluster;

/** `prefix` has the node's address on br0. Its guest keeps the bridge's carrier up when the uplink is cut. */
async function addMember(name, n, site, prefix) {
  const node = await cluster.addNode(name, { [SITE_LABEL]: site });
  await node.ip(`link set br0 address ${mac(n)}`, `address add ${prefix}.${n}/24 dev br0`);
  const [agent, guest] = await Promise.all([
    cluster.startAgent(node, { wait: false }),
    cluster.addGuest({ node, mac: mac(n + 50) }),
  ]);
  return { name, node, agent, mac: mac(n), wire: Wire.open(guest) };
}

const [, outsider, depot, ...shop] = await Promise.all([
  cluster.startController({ flags: ["--no-leader-election"] }),
  cluster.addGuest({ mac: mac(100) }),
  addMember("d", 6, "depot", "10.30.0"),
  ...["a", "b", "c"].map((name, n) => addMember(name, n + 3, "shop", "10.20.0")),
]);
const outside = Wire.open(outsider);
let web, webAtDepot;

const arpOn = (wire, from = 0) => wire.frames.slice(from).filter((frame) => isArp(frame, 0, frame.length));
const senderOf = (frame) => macText(frame, ARP_SENDER_MAC);

/** The MACs of the next beats that claim the address. */
function beats(address, count, wire = outside) {
  const from = wire.frames.length;
  return eventually(() => {
    const macs = [];
    for (const frame of arpOn(wire, from))
      readBeat(frame, 0, frame.length, (claimed) => claimed === toAddress(address) && macs.push(senderOf(frame)));
    return macs.length >= count && macs;
  });
}

let asked = 0;
/** Asks once. The function returned gives the MACs that have answered. */
function ask(address, wire = outside) {
  const [frame, asker] = [Buffer.alloc(60), toAddress("10.99.0.0") + ++asked];
  writeArpRequest(frame, 0, macBytes(mac(99)), asker, toAddress(address));
  wire.send(frame);
  const isAnswer = (reply) => !isArpRequest(reply, 0) && arpTarget(reply, 0) === asker;
  return () => arpOn(wire).filter(isAnswer).map(senderOf);
}

/** Everyone who answers one request before two more beats have gone by. */
async function answerers(address, wire = outside) {
  await beats(address, 1, wire);
  const answers = ask(address, wire);
  await beats(address, 2, wire);
  return answers();
}

const announcers = (address, from) =>
  arpOn(outside, from)
    .filter((frame) => isArpRequest(frame, 0) && arpSender(frame, 0) === toAddress(address))
    .map(senderOf);

/** Waits out an election, during which none or two may answer. */
const holderOf = (address, wire = outside) =>
  eventually(async () => {
    const macs = await answerers(address, wire);
    expect(macs).toHaveLength(1);
    return [depot, ...shop].find((member) => member.mac === macs[0]);
  });

const surrenders = (address) =>
  shop.flatMap(({ agent }) => agent.logs.match(new RegExp(`"${address}".*gave up`, "g")) ?? []).length;

const isCandidate = async ({ name }, address) =>
  JSON.stringify((await cluster.get(NodeState, name)).spec.announce ?? []).includes(`"${address}"`);

beforeAll(async () => {
  // The shop's pool also serves DHCP on the same bridge. The depot's is for Services alone.
  const range = { start: "10.30.0.10", end: "10.30.0.20" };
  await cluster.apply(pool("shop"), pool("depot", { cidr: "10.30.0.0/24", pool: range }, { interface: undefined }));
  for (const name of ["shop", "depot"])
    await client.apply(Site, { metadata: { name }, spec: { servicePool: `default/${name}` } });
  await Promise.all([depot, ...shop].map(({ agent }) => agent.ready()));
  await cluster.apply(loadBalancer("web", { sites: "*" }));
  [web, webAtDepot] = (await settled(cluster, "web", "Ready", 2)).addresses;
});

test("at each site, one node announces the address and answers ARP with its own MAC", async () => {
  const [atShop, atDepot] = await Promise.all([holderOf(web), holderOf(webAtDepot)]);
  expect([shop.includes(atShop), atDepot.name]).toEqual([true, "d"]);
  await eventually(async () => expect((await holderOf(web)).mac).toBe(announcers(web, 0).at(-1)));
  expect(await atShop.node.ip("address show")).not.toContain(web);
});

test("a pool's address follows the ready endpoint under externalTrafficPolicy: Local, and ends with its Service", async () => {
  const runOn = (ready, ...others) =>
    client.apply(EndpointSlice, {
      metadata: { namespace: "default", name: "local", labels: { [SERVICE_NAME_LABEL]: "local" } },
      addressType: "IPv4",
      endpoints: [ready, ...others].map(({ name }, n) => ({
        addresses: [`10.244.0.${n + 1}`],
        nodeName: name,
        conditions: { ready: n === 0 },
      })),
    });
  await cluster.apply(loadBalancer("local", { pool: "shop" }, { externalTrafficPolicy: "Local" }));
  const [address] = (await settled(cluster, "local", "NoLocalEndpoint")).addresses;
  await runOn(shop[0], shop[1]);
  expect((await holderOf(address)).name).toBe("a");
  await runOn(shop[1], shop[0]);
  await expect.poll(() => announcers(address, 0).at(-1)).toBe(shop[1].mac);
  expect((await holderOf(address)).name).toBe("b");
  await settled(cluster, "local");

  const before = surrenders(address);
  await cluster.delete(LoadBalancers, "local");
  await expect.poll(() => surrenders(address)).toBeGreaterThan(before);
  const answers = ask(address);
  await beats(web, 2);
  expect([answers(), await isCandidate(shop[1], address)]).toEqual([[], false]);
});

test("at rest nothing is written, and the holder is not taken for a squatter", async () => {
  const writes = () =>
    writesBy(cluster.api, ...cluster.daemons).filter(({ objectRef }) => objectRef?.resource !== "leases");
  // The last test's effects may still be reaching the pool's status.
  await eventually(async () => {
    const before = writes().length;
    await beats(web, 5);
    expect(writes().slice(before)).toEqual([]);
  });
  expect(findCondition(await cluster.get(IPPool, "shop"), "Conflict")?.status).toBe("False");
});

test("with the API server down, a healed partition ends with one holder, and a restarted agent answers", async () => {
  for (const member of shop) expect(await isCandidate(member, web)).toBe(true);
  await Promise.all([cluster.api.stop(), depot.agent.kill()]);
  depot.agent.start();
  const first = await holderOf(web);
  await first.node.cutUplink();
  const [inside, second] = await Promise.all([holderOf(web, first.wire), holderOf(web)]);
  expect([inside === first, second === first]).toEqual([true, false]);

  const [from, before] = [outside.frames.length, surrenders(web)];
  await first.node.restoreUplink();
  await expect.poll(() => surrenders(web)).toBeGreaterThan(before);
  const [last, restarted] = await Promise.all([holderOf(web), holderOf(webAtDepot)]);
  expect(restarted.name).toBe("d");
  await expect.poll(() => announcers(web, from).at(-1)).toBe(last.mac);
});

// How soon is tested in election.test.ts, on a clock that a busy machine cannot stall.
test("with the API server down, the address moves at its holder's death", async () => {
  const dead = await holderOf(web);
  const from = outside.frames.length;
  await dead.node.powerOff();
  await eventually(() => announcers(web, from).some((one) => one !== dead.mac));
  const next = await holderOf(web);
  expect(next).not.toBe(dead);
  expect(announcers(web, from)).toContain(next.mac);
});
