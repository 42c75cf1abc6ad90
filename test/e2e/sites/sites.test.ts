import { describe, expect, test } from "vitest";
import { findCondition } from "#kube/conditions";
import { ConfigMap, Event, Node } from "#kube/kinds";
import { EndpointSlice, Service } from "#kube/networking";
import { eventually } from "#sandbox/eventually";
import { BERTH_NAMESPACE } from "#sandbox/identities";
import { SITE_LABEL, Site } from "#sites/kinds";
import { useCluster, writesBy } from "../../harness/cluster.js";
import { comesToFail } from "../../harness/refusal.js";
import { loadBalancer } from "../../harness/services.js";

const cluster = await useCluster({ audit: true });
const { client } = cluster;
const controller = await cluster.startController({ flags: ["--no-leader-election"] });
const ZONE = "topology.kubernetes.io/zone";

const applySite = (name, spec) => client.apply(Site, { metadata: { name }, spec });
const report = (name, address, ready = "True") =>
  client.patch(
    Node,
    { name },
    { status: { addresses: [{ type: "InternalIP", address }], conditions: [{ type: "Ready", status: ready }] } },
    { subresource: "status" },
  );
async function addNode(name, site, address, { labels, spec } = {}) {
  await client.create(Node, { metadata: { name, labels: { ...labels, [SITE_LABEL]: site } }, spec });
  await report(name, address);
}
const sees = (kind, key, check) => eventually(async () => check(await cluster.get(kind, key)));
const has = (kind, key, wanted) => sees(kind, key, (object) => expect(object).toMatchObject(wanted));
const hosts = async () => (await cluster.get(ConfigMap, "kube-system/berth-hosts")).data.hosts;

test("nothing is done for a labelled node until there is a Site", async () => {
  await addNode("early", "later", "10.9.0.1");
  await expect.poll(() => writesBy(cluster.api, controller)).not.toEqual([]);
  for (const queue of ["site-hosts", "site-strays"])
    await expect.poll(() => controller.metric("berth_reconciles_total", { queue })).toBeGreaterThan(0);
  expect(new Set(writesBy(cluster.api, controller).map(({ objectRef }) => objectRef.resource))).toEqual(
    new Set(["nodestates"]),
  );
});

describe.concurrent("a Site", () => {
  test("keeps its marks on members, repairs drift, and takes back only its own", async () => {
    const mine = { key: "mine", effect: "NoSchedule" };
    const edge = { key: "edge", value: "yes", effect: "NoSchedule" };
    await addNode("a1", "a", "10.1.0.1", { labels: { tier: "old", own: "1" }, spec: { taints: [mine] } });
    await addNode("a2", "a", "10.1.0.2", { labels: { [ZONE]: "given" } });
    await applySite("a", { labels: { tier: "edge", gone: "soon" }, annotations: { note: "a: b\n" }, taints: [edge] });
    const marked = {
      metadata: { labels: { tier: "edge", [ZONE]: "a" }, annotations: { note: "a: b\n" } },
      spec: { taints: [mine, edge] },
    };
    await has(Node, "a1", marked);
    await has(Node, "a2", { metadata: { labels: { tier: "edge", [ZONE]: "given" } } });

    await client.patch(
      Node,
      { name: "a1" },
      { metadata: { labels: { tier: "drift" }, annotations: { note: null } }, spec: { taints: [mine] } },
    );
    await has(Node, "a1", marked);
    await report("a2", "10.1.0.2", "Unknown");
    await has(Site, "a", { status: { nodes: 2, readyNodes: 1, notReady: ["a2"] } });

    await client.patch(Node, { name: "a1" }, { metadata: { labels: { [SITE_LABEL]: null } } });
    await sees(Node, "a1", ({ metadata, spec }) =>
      expect([metadata.labels, metadata.annotations, spec.taints]).toEqual([
        { tier: "old", own: "1" },
        undefined,
        [mine],
      ]),
    );
    await cluster.delete(Site, "a");
    await sees(Node, "a2", ({ metadata }) => expect(metadata.labels).toEqual({ [SITE_LABEL]: "a", [ZONE]: "given" }));
  });

  test("says when a Node refuses a label", async () => {
    await addNode("b1", "b", "10.2.0.1");
    await applySite("b", { labels: { "not a key": "1" } });
    await sees(Site, "b", (site) =>
      expect(findCondition(site, "Synced")).toMatchObject({
        reason: "NodeRefused",
        message: expect.stringContaining("not a key"),
      }),
    );
    await applySite("b", { labels: { key: "1" } });
    await sees(Site, "b", (site) => expect(findCondition(site, "Synced").reason).toBe("Synced"));
  });

  test("publishes its gateway, keeps it through an uplink loss, and replaces a dead one", async () => {
    const key = `${BERTH_NAMESPACE}/gateway-c`;
    const podCIDRs = ["10.244.3.0/24", "fd00:3::/64"];
    // The first candidate first: a controller that saw the Site and only c1 would elect c1, and keep it.
    await addNode("c2", "c", "10.3.0.2", { spec: { podCIDRs } });
    await addNode("c1", "c", "10.3.0.1");
    const gateway = {
      candidates: ["c2", "c1"],
      ports: [{ name: "vpn", port: 4500, protocol: "UDP" }],
      serviceType: "NodePort",
    };
    await applySite("c", { gateway });
    await has(Site, "c", { status: { gateways: [{ node: "c2", address: "10.3.0.2", podCIDRs }] } });
    await has(EndpointSlice, key, {
      endpoints: [{ addresses: ["10.3.0.2"] }],
      ports: [{ name: "vpn", port: 4500, protocol: "UDP" }],
    });
    const { clusterIP, ports, selector } = (await eventually(() => cluster.get(Service, key))).spec;
    expect(selector).toBeUndefined();

    await report("c1", "10.3.0.1", "Unknown");
    await report("c2", "10.3.0.2", "Unknown");
    await has(Site, "c", {
      status: {
        gateways: [{ node: "c2" }],
        conditions: expect.arrayContaining([expect.objectContaining({ reason: "NoneReady" })]),
      },
    });
    await report("c1", "10.3.0.11");
    await has(EndpointSlice, key, { endpoints: [{ addresses: ["10.3.0.11"] }] });
    await eventually(async () =>
      expect(await hosts()).toContain("10.3.0.11\tc.site.berth.internal\n10.3.0.11\tc1\n10.3.0.2\tc2\n"),
    );

    await applySite("c", {
      gateway: { ...gateway, candidates: ["nobody"], ports: [...gateway.ports, { name: "web", port: 80 }] },
    });
    await has(Service, key, { spec: { clusterIP, ports: [ports[0], { name: "web" }] } });
    await sees(EndpointSlice, key, ({ endpoints }) => expect(endpoints ?? []).toEqual([]));
    await applySite("c", {});
    await comesToFail(() => cluster.get(Service, key), "there is no");
    await sees(Site, "c", (site) => expect(findCondition(site, "GatewayReady")).toBeUndefined());
  });

  test("must have a name that fits a label and a Service", () =>
    expect(applySite("shop.1", {})).rejects.toThrow("metadata.name"));
});

test("a Service that asks for sites without berth's class is told so", async () => {
  await cluster.apply(loadBalancer("classless", { sites: "*" }, { loadBalancerClass: undefined }));
  await expect
    .poll(() => client.list(Event))
    .toContainEqual(
      expect.objectContaining({ reason: "WrongClass", involvedObject: expect.objectContaining({ name: "classless" }) }),
    );
});

test("a Site names the fields whose controllers are off, and a Node the Site that is missing", async () => {
  await controller.stop();
  await applySite("d", { gateway: {}, holdFor: "48h", servicePool: "default/d" });
  await cluster.startController({
    flags: ["--no-leader-election", "--controllers=site,gateway", "--missing-site-seconds=0"],
  });
  await sees(Site, "d", (site) =>
    expect(findCondition(site, "Synced")).toMatchObject({
      reason: "ControllerOff",
      message: expect.stringMatching(
        /on spec.holdFor, spec.servicePool\. .* controllers.pod-hold=true,controllers.service-address=true,/,
      ),
    }),
  );
  const { uid } = (await cluster.get(Node, "early")).metadata;
  await expect
    .poll(() => client.list(Event, { fieldSelector: `involvedObject.uid=${uid}` }))
    .toMatchObject([
      {
        type: "Warning",
        reason: "SiteMissing",
        message: expect.stringContaining("berth.dev/site=later names no Site"),
      },
    ]);
});
