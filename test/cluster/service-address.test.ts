import { beforeAll, expect, test } from "vitest";
import { NodeState } from "#api/kinds";
import { eventually } from "#sandbox/eventually";
import { SITE_LABEL, Site } from "#sites/kinds";
import { mac, pool } from "../harness/objects.js";
import { loadBalancer, settled } from "../harness/services.js";
import { isReady, useBed } from "./bed/bed.js";
import { BUSYBOX_IMAGE } from "./bed/node-config.js";
import { tool } from "./runner/tools.js";

const bed = await useBed({ berthImages: false });
const { cluster } = bed;
let members, customer, web, local;

/** A node whose pod serves the node's name. */
async function addMember(name, n) {
  const node = await bed.addNode(name, { flags: [`--node-labels=${SITE_LABEL}=shop`], wait: false });
  await node.machine.ip(`link set br0 address ${mac(n)}`, `address add 10.20.0.${n}/24 dev br0`);
  await Promise.all([bed.ready(node), cluster.startAgent(node.machine)]);
  const command = ["sh", "-c", `printf ${name} > /tmp/index.html && exec httpd -f -h /tmp`];
  const spec = { nodeName: name, containers: [{ name: "main", image: BUSYBOX_IMAGE, command }] };
  await cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { name, labels: { app: "web", at: name } }, spec });
  await eventually(async () => (await bed.pods(`at=${name}`)).some(isReady));
  return { name, machine: node.machine, mac: mac(n) };
}

const page = (address, from = customer) =>
  from.run("timeout", "1", tool("busybox"), "wget", "-qO-", `http://${address}/`);

async function holderOf(address) {
  const entry = await customer.ip(`neighbour show ${address}`);
  return members.find((member) => entry.includes(member.mac));
}

async function answeredByHolder(address) {
  const name = await page(address);
  const holder = await holderOf(address);
  expect(name).toBe(holder.name);
  return holder;
}

async function candidates(address) {
  const states = await cluster.client.list(NodeState);
  return states.filter(({ spec }) => JSON.stringify(spec.announce ?? []).includes(`"${address}"`)).length;
}

beforeAll(async () => {
  await cluster.installCrds();
  await cluster.apply(pool("shop", {}, { interface: undefined }));
  await cluster.client.apply(Site, { metadata: { name: "shop" }, spec: { servicePool: "default/shop" } });
  [customer, , ...members] = await Promise.all([
    cluster.addGuest({ mac: mac(9) }),
    cluster.startController({ flags: ["--no-leader-election"] }),
    addMember("a", 3),
    addMember("b", 4),
  ]);
  await customer.ip("address add 10.20.0.9/24 dev eth0");
  await cluster.apply(
    loadBalancer("web", { sites: "shop" }, { selector: { app: "web" } }),
    loadBalancer("local", { sites: "shop" }, { selector: { app: "web" }, externalTrafficPolicy: "Local" }),
  );
  [[web], [local]] = await Promise.all(["web", "local"].map(async (name) => (await settled(cluster, name)).addresses));
  for (const address of [web, local]) await eventually(async () => (await candidates(address)) === 2);
});

test("requests to a site address reach the pods on both nodes", async () => {
  for (const { name } of members) await expect.poll(() => page(web)).toBe(name);
});

test("with the API server down, a request reaches a pod before and after the holder dies", async () => {
  // Both kube-proxies must know both Services, since nothing can tell them later.
  for (const { name, machine } of members) {
    await expect.poll(() => page(web)).toBe(name);
    await expect.poll(() => page(local, machine)).toMatch(/^[ab]$/);
  }
  await cluster.api.stop();
  const holder = await eventually(() => answeredByHolder(local));
  const survivor = members.find((member) => member !== holder);

  // How soon is tested in election.test.ts, on a clock that a busy machine cannot stall.
  await holder.machine.powerOff();
  await expect.poll(() => holderOf(local)).toBe(survivor);
  await expect.poll(() => page(local)).toBe(survivor.name);
  // With nobody to tell kube-proxy, this Service still sends some requests to the dead pod.
  await expect.poll(() => page(web)).toBe(survivor.name);
});
