import { tmpdir } from "node:os";
import { beforeEach, expect, test } from "vitest";
import { NodeState } from "#api/kinds";
import { findCondition } from "#kube/conditions";
import { Event, Node } from "#kube/kinds";
import { eventually } from "#sandbox/eventually";
import { hostTree } from "../../../apps/agent/identity/host.fixture.js";
import { useCluster, writesBy } from "../../harness/cluster.js";

const cluster = await useCluster({ audit: true });
beforeEach(() => cluster.reset());

const UUID = "56492e42-22ad-3911-6d72-59cc8f26bc90";
const settle = (seconds: number) => `--provider-id-settle-seconds=${seconds}`;
const idOf = async (name: string) => (await cluster.get(Node, name)).spec?.providerID;
const statusOf = async (name: string) => (await cluster.get(NodeState, name)).status;
const verdictOf = async (name: string) => findCondition(await cluster.get(NodeState, name), "ProviderID");
const reaches = (name: string, reason: string) =>
  eventually(async () => expect(await verdictOf(name)).toMatchObject({ reason }));
const warnings = async (name: string) =>
  (await cluster.client.list(Event, { fieldSelector: `involvedObject.name=${name}` })).map(({ reason }) => reason);

/** A Node, and the report that its agent would make. */
async function reporting(name: string, value: string, spec = {}) {
  await cluster.client.create(Node, { metadata: { name }, spec });
  const status = { providerID: { value, source: "Template" } };
  await eventually(() => cluster.client.patch(NodeState, { name }, { status }, { subresource: "status" }));
}

test("a template's ID reaches the Node, and a failing template withdraws the report", async () => {
  const node = await cluster.addNode("metal");
  const root = `--host-root=${hostTree(tmpdir(), { product_uuid: UUID, product_serial: "Default string" })}`;
  const [controller, agent] = await Promise.all([
    cluster.startController({ flags: [settle(0)] }),
    cluster.startAgent(node, { flags: [root, "--provider-id-template=metal://rack1/{nodeName}/{systemUUID}"] }),
  ]);
  await reaches("metal", "Set");
  expect(await idOf("metal")).toBe(`metal://rack1/metal/${UUID}`);
  expect((await statusOf("metal"))?.identity).toMatchObject({
    systemUUID: UUID,
    addresses: expect.arrayContaining([node.address]),
  });
  await expect.poll(() => controller.metric("berth_provider_id_nodes", { reason: "Set" })).toBe(1);
  expect(await warnings("metal")).toEqual([]);

  await agent.stop();
  await cluster.startAgent(node, { flags: [root, "--provider-id-template=metal://{serial}"] });
  await expect
    .poll(async () => (await statusOf("metal"))?.providerID)
    .toEqual({ source: "Template", problem: expect.stringContaining("placeholder") });
});

test("a detected ID causes no write until it is adopted", async () => {
  const node = await cluster.addNode("vm");
  const root = hostTree(tmpdir(), { sys_vendor: "VMware, Inc.", product_uuid: UUID });
  const [controller] = await Promise.all([
    cluster.startController({ flags: [settle(0)] }),
    cluster.startAgent(node, { flags: [`--host-root=${root}`] }),
  ]);
  await eventually(async () => expect((await statusOf("vm"))?.providerID?.source).toBe("DMI"));
  // A later report that has been acted on shows that the controller has seen this one.
  await reporting("later", "metal://later");
  await reaches("later", "Set");
  const writes = writesBy(cluster.api, controller).map(({ requestURI }) => requestURI);
  expect(writes.filter((uri) => /nodes\/vm|nodestates\/vm\/status/.test(uri))).toEqual([]);

  await controller.stop();
  await cluster.startController({ flags: [settle(0), "--adopt-detected-provider-ids"] });
  await reaches("vm", "Set");
  expect(await idOf("vm")).toBe("vsphere://422e4956-ad22-1139-6d72-59cc8f26bc90");
  expect((await verdictOf("later"))?.reason).toBe("Set");
});

test("clones that report a moment apart both go without, until one is gone", async () => {
  const patient = await cluster.startController({ flags: [settle(3600)] });
  await reporting("clone-a", `metal://${UUID}`);
  await reaches("clone-a", "Waiting");
  await reporting("clone-b", `metal://${UUID.toUpperCase()}`);
  await Promise.all([reaches("clone-a", "Duplicate"), reaches("clone-b", "Duplicate")]);
  expect((await verdictOf("clone-a"))?.message).toContain("clone-b");
  await expect.poll(() => warnings("clone-a")).toEqual(["ProviderIDDuplicate"]);

  await patient.stop();
  await cluster.startController({ flags: [settle(1)] });
  await reporting("single", "metal://single");
  await reaches("single", "Set");
  expect([await idOf("clone-a"), await idOf("clone-b")]).toEqual([undefined, undefined]);
  await cluster.delete(Node, "clone-b");
  await reaches("clone-a", "Set");
  expect(await warnings("clone-a")).toEqual(["ProviderIDDuplicate"]);
});

test("refusals show in kubectl's table, and end with their cause", async () => {
  await cluster.startController({ flags: [settle(0)] });
  const taints = [{ key: "node.cloudprovider.kubernetes.io/uninitialized", effect: "NoSchedule" }];
  await reporting("holder", "metal://new", { providerID: "metal://old" });
  await reporting("heir", "metal://old");
  await reporting("cloudy", "metal://cloudy", { taints });
  await reporting("same", "metal://same", { providerID: "metal://same" });
  await reaches("holder", "Mismatch");
  await reaches("heir", "Duplicate");
  await reaches("cloudy", "AwaitsCloudController");
  await reaches("same", "Matches");
  expect(await Promise.all(["holder", "heir", "cloudy"].map(idOf))).toEqual(["metal://old", undefined, undefined]);
  const { dispatcher, headers } = await cluster.client.connection.authorize();
  const table = await dispatcher.request({
    method: "GET",
    origin: cluster.client.connection.server.origin,
    path: "/apis/berth.dev/v1alpha1/nodestates/holder",
    headers: { ...headers, accept: "application/json;as=Table;v=v1;g=meta.k8s.io" },
  });
  expect(await table.body.json()).toMatchObject({ rows: [{ cells: expect.arrayContaining(["Mismatch"]) }] });

  await cluster.delete(Node, "holder");
  await cluster.patch(Node, "cloudy", { spec: { taints: null } });
  await Promise.all([reaches("heir", "Set"), reaches("cloudy", "Set")]);
});
