import { describe, expect, test } from "vitest";
import { IPBlock, IPPool, NodeState } from "#api/kinds";
import { BLOCKS_ANNOTATION } from "#api/names";
import { findCondition } from "#kube/conditions";
import { Event, Node } from "#kube/kinds";
import { eventually } from "#sandbox/eventually";
import { SITE_LABEL, Site } from "#sites/kinds";
import { LoadBalancers } from "#sites/load-balancer";
import { berthFor } from "../../harness/cli.js";
import { useCluster } from "../../harness/cluster.js";
import { addressOf, claim, mac, pool } from "../../harness/objects.js";
import { ingressOf, loadBalancer, settled } from "../../harness/services.js";

// No node answers here, so a Service that has its addresses says NoNode.
const cluster = await useCluster();
const { client } = cluster;
const controller = await cluster.startController({
  flags: ["--no-leader-election", "--controllers=*,loadbalancerset"],
});

/** Gives out 10.N.0.10 and up. */
const addPool = (name, n, size = 20, spec = {}) => {
  const range = { start: `10.${n}.0.10`, end: `10.${n}.0.${9 + size}` };
  const config = { cidr: `10.${n}.0.0/24`, serverIP: `10.${n}.0.2`, pool: range };
  return cluster.apply(pool(name, config, { nodeSelector: { matchLabels: { pool: name } }, ...spec }));
};
const addSite = (name, poolName) =>
  client.apply(Site, { metadata: { name }, spec: { servicePool: `default/${poolName}` } });
const addresses = async (name, count = 1) => (await settled(cluster, name, "NoNode", count)).addresses;
const annotate = (name, key, text) =>
  cluster.patch(LoadBalancers, name, { metadata: { annotations: { [`berth.dev/${key}`]: text } } });
const berth = await berthFor(cluster.api);
const entries = async (name) =>
  (await client.list(IPBlock))
    .filter(({ metadata }) => metadata.name.startsWith(`${name}-10-`))
    .flatMap(({ spec }) => Object.values(spec.entries ?? {}));
const holds = (name, count) =>
  eventually(async () => {
    const held = (await entries(name)).filter(({ owner, releasedAt }) => owner.startsWith("Service/") && !releasedAt);
    expect(held).toHaveLength(count);
  });

test("* means each Site with a servicePool, as Sites come and go", async () => {
  await Promise.all([
    addPool("north", 1),
    addPool("south", 2),
    client.apply(Site, { metadata: { name: "bare" }, spec: {} }),
  ]);
  await cluster.apply(loadBalancer("all", { sites: "*" }));
  await settled(cluster, "all", "NoSite", 0);
  await addSite("north", "north");
  expect(await addresses("all")).toEqual(["10.1.0.10"]);
  await addSite("south", "south");
  expect(await addresses("all", 2)).toEqual(["10.1.0.10", "10.2.0.10"]);
  expect(findCondition(await cluster.get(LoadBalancers, "all"), "berth.dev/Allocated")?.message).toBe(
    "10.1.0.10 from default/north at north, 10.2.0.10 from default/south at south",
  );
  await cluster.delete(Site, "north");
  expect(await addresses("all")).toEqual(["10.2.0.10"]);
  await cluster.delete(LoadBalancers, "all");
  await Promise.all([holds("north", 0), holds("south", 0)]);
});

describe.concurrent("a Service", () => {
  test("shares a ledger with VMs, and its address is free once it is deleted", async () => {
    await addPool("lab", 3, 2);
    await cluster.apply(claim("vm", mac(1)));
    expect(await addressOf(cluster, "vm")).toBe("10.3.0.10");
    await cluster.apply(loadBalancer("first", { pool: "lab" }));
    expect(await addresses("first")).toEqual(["10.3.0.11"]);
    await cluster.apply(loadBalancer("second", { pool: "lab" }));
    await settled(cluster, "second", "PoolExhausted", 0);
    await cluster.delete(LoadBalancers, "first");
    expect(await addresses("second")).toEqual(["10.3.0.11"]);
  });

  test("a-b at site c is not a at site b-c, and a site that is dropped gives its address back", async () => {
    await Promise.all([addPool("joint", 4), addSite("c", "joint"), addSite("b-c", "joint")]);
    await cluster.apply(loadBalancer("a-b", { sites: "c" }), loadBalancer("a", { sites: "b-c" }));
    const both = [...(await addresses("a-b")), ...(await addresses("a"))];
    expect(both.toSorted()).toEqual(["10.4.0.10", "10.4.0.11"]);
    await annotate("a", "sites", " B-C, c\n");
    expect(await addresses("a", 2)).toEqual([both[1], "10.4.0.12"]);
    await annotate("a", "sites", "c");
    expect(await addresses("a")).toEqual(["10.4.0.12"]);
    await holds("joint", 2);
  });

  test("gets its loadBalancerIP, or is told who has it", async () => {
    await addPool("fixed", 5);
    await cluster.apply(loadBalancer("fixed", { pool: "fixed" }, { loadBalancerIP: "10.5.0.99" }));
    expect(await addresses("fixed")).toEqual(["10.5.0.99"]);
    await cluster.apply(loadBalancer("rival", { pool: "fixed" }, { loadBalancerIP: "10.5.0.99" }));
    expect((await settled(cluster, "rival", "AddressTaken", 0)).message).toContain("Service default/fixed");
  });

  test("keeps its address through a typing error, and loses it with its type", async () => {
    await addPool("typed", 6);
    await cluster.apply(loadBalancer("typed", { pool: "typed" }));
    const before = await addresses("typed");
    await annotate("typed", "pool", "typed;");
    expect((await settled(cluster, "typed", "InvalidAnnotation")).addresses).toEqual(before);
    await holds("typed", 1);
    await cluster.patch(LoadBalancers, "typed", { spec: { type: "ClusterIP", loadBalancerClass: null } });
    await holds("typed", 0);
    await eventually(async () =>
      expect((await cluster.get(LoadBalancers, "typed")).status).toEqual({ loadBalancer: {} }),
    );
  });

  test.for([
    ["NoAnnotation", {}, "berth.dev/pool"],
    ["NoPool", { pool: "missing" }, "default/missing"],
    ["NoSite", { sites: "missing" }, "Site missing"],
    ["NoServicePool", { sites: "bare" }, "spec.servicePool"],
    ["NamespaceNotAllowed", { pool: "private" }, "default"],
  ] as const)("shows %s in a condition and an Event", async ([reason, asks, words]) => {
    const name = reason.toLowerCase();
    await addPool("private", 7, 20, { allowedNamespaces: { matchLabels: { team: "other" } } });
    await cluster.apply(loadBalancer(name, asks));
    const { message } = await settled(cluster, name, reason, 0);
    expect(message).toContain(words);
    const events = () => client.list(Event, { fieldSelector: `involvedObject.name=${name},reason=${reason}` });
    await eventually(async () => expect(await events()).toMatchObject([{ message }]));
  });

  test("of another class is left alone", async () => {
    await addPool("mixed", 8);
    await cluster.apply(loadBalancer("theirs", { pool: "mixed" }, { loadBalancerClass: "example.com/lb" }));
    await cluster.apply(loadBalancer("ours", { pool: "mixed" }));
    expect(await addresses("ours")).toEqual(["10.8.0.10"]);
    expect((await cluster.get(LoadBalancers, "theirs")).status).toEqual({ loadBalancer: {} });
  });

  test("is shown by leases and why, and repair rebuilds its entry", async () => {
    await Promise.all([addPool("cli", 9), addSite("cli", "cli")]);
    await cluster.apply(loadBalancer("shown", { sites: "cli" }));
    await addresses("shown");
    const [leases, why] = await Promise.all([berth("leases cli"), berth("why 10.9.0.10")]);
    expect(leases.output).toMatch(/service\/shown +10\.9\.0\.10 +- +default\/cli +Held/);
    expect(why.output).toContain("10.9.0.10 is held by Service default/shown");
    expect(why).toMatchObject({ code: 1, output: expect.stringContaining("default/shown is not ready: NoNode") });

    await eventually(async () => Boolean((await cluster.get(IPPool, "cli")).metadata.annotations?.[BLOCKS_ANNOTATION]));
    await cluster.delete(IPBlock, "cli-10-9-0-0");
    expect(await berth("repair default/cli")).toMatchObject({ code: 0, output: expect.stringContaining("; rebuilt") });
    await holds("cli", 1);
    expect(await addresses("shown")).toEqual(["10.9.0.10"]);
  });
});

test("a restore without status keeps each address, and drops orders that are out of date", async () => {
  await Promise.all([addPool("kept", 10), addSite("kept", "kept")]);
  const services = [loadBalancer("by-pool", { pool: "kept" }), loadBalancer("by-site", { sites: "kept" })];
  for (const service of services) await cluster.apply(service).then(() => addresses(service.metadata.name));
  await client.create(Node, { metadata: { name: "old", labels: { [SITE_LABEL]: "none" } } });
  await eventually(() => cluster.get(NodeState, "old"));
  await controller.kill();

  await Promise.all(services.map(({ metadata }) => cluster.delete(LoadBalancers, metadata.name)));
  await cluster.patch(NodeState, "old", { spec: { announce: [{ cidr: "10.99.0.0/24" }] } });
  // One is back before the controller, and one only after a newcomer has asked.
  await cluster.apply(services[1]);
  await controller.start().ready();
  await holds("kept", 1);
  await cluster.apply(loadBalancer("newcomer", { pool: "kept" }));
  await addresses("newcomer");
  await cluster.apply(services[0]);
  await addresses("by-pool");
  const now = await Promise.all(["by-pool", "by-site", "newcomer"].map((name) => cluster.get(LoadBalancers, name)));
  expect(now.flatMap(ingressOf)).toEqual(["10.10.0.10", "10.10.0.11", "10.10.0.12"]);
  await expect.poll(async () => (await cluster.get(NodeState, "old")).spec.announce).toBeUndefined();
});
