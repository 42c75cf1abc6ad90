import { describe, expect, test } from "vitest";
import { NodeState } from "#api/kinds";
import { findCondition, timestamp } from "#kube/conditions";
import { Event, Node } from "#kube/kinds";
import { Pod } from "#kube/pods";
import { eventually } from "#sandbox/eventually";
import { SITE_LABEL, Site } from "#sites/kinds";
import { SAVED_ANNOTATION } from "../../../apps/controller/features/pod-hold/pods.js";
import { useCluster, writesBy } from "../../harness/cluster.js";
import { comesToFail } from "../../harness/refusal.js";

const cluster = await useCluster({ audit: true });
const { client } = cluster;
const controller = await cluster.startController({
  flags: ["--no-leader-election", "--controllers=node-state,site,podbinding"],
});

const UNREACHABLE = { key: "node.kubernetes.io/unreachable", operator: "Exists", effect: "NoExecute" };
const NOT_READY = { ...UNREACHABLE, key: "node.kubernetes.io/not-ready" };
const OWN = [
  { ...NOT_READY, tolerationSeconds: 11 },
  { ...UNREACHABLE, tolerationSeconds: 42 },
];
const HOUR_AGO = Date.now() - 3_600_000;

const applySite = (name, holdFor) => client.apply(Site, { metadata: { name }, spec: { holdFor } });
const setStatus = (name, status) => client.patch(Node, { name }, { status }, { subresource: "status" });
const setReady = (name, status, since = Date.now()) =>
  setStatus(name, { conditions: [{ type: "Ready", status, lastTransitionTime: timestamp(since) }] });
const addPod = (name, nodeName, tolerations = OWN, metadata = {}) =>
  client.create(Pod, {
    metadata: { name, namespace: "default", ...metadata },
    spec: { nodeName, tolerations, containers: [{ name: "main", image: "main" }] },
  });

/** A Ready node with one pod of its own name. */
async function addNode(name, site) {
  await client.create(Node, { metadata: { name, labels: { [SITE_LABEL]: site } } });
  await Promise.all([setReady(name, "True", HOUR_AGO), addPod(name, name)]);
}

async function addMachine(name, site, address) {
  const machine = await cluster.network.addNode(name);
  await Promise.all([machine.ip(`address add ${address}/24 dev br0`), addNode(name, site)]);
  await setStatus(name, { addresses: [{ type: "InternalIP", address }] });
  return machine;
}

async function tolerationsOf(name) {
  const { metadata, spec } = await cluster.get(Pod, name);
  return { tolerations: spec.tolerations, saved: SAVED_ANNOTATION in (metadata.annotations ?? {}) };
}
const isHeld = (name, tolerations = [OWN[0], UNREACHABLE]) =>
  eventually(async () => expect(await tolerationsOf(name)).toEqual({ tolerations, saved: true }));
const isOwn = (name, tolerations = OWN) =>
  eventually(async () => expect(await tolerationsOf(name)).toEqual({ tolerations, saved: false }));
const reaches = (name, state) =>
  eventually(async () => expect((await cluster.get(NodeState, name)).spec.hold?.state).toBe(state));
const shows = (site, reason) =>
  eventually(async () => expect(findCondition(await cluster.get(Site, site), "PodsHeld")?.reason).toBe(reason));
const eventsOn = async (site) =>
  (await client.list(Event, { fieldSelector: `involvedObject.name=${site}` })).map(({ message }) => message);
const podRequests = () =>
  cluster.api
    .requests()
    .filter(({ user, objectRef }) => user.username === controller.user && objectRef?.resource === "pods");

test("no pod is read until a Site has holdFor", async () => {
  await Promise.all([addNode("plain", "plain"), applySite("plain")]);
  await expect.poll(() => controller.metric("berth_reconciles_total", { queue: "pod-hold" })).toBeGreaterThan(0);
  expect(podRequests()).toEqual([]);
  await applySite("plain", "48h");
  await isHeld("plain");
  expect(podRequests()).not.toEqual([]);
});

test("what was held comes back exactly, though holdFor went while no controller ran", async () => {
  await controller.kill();
  await applySite("plain");
  await controller.start().ready();
  await isOwn("plain");
  await reaches("plain", undefined);
  await shows("plain", undefined);
});

describe.concurrent("with holdFor", () => {
  test("a node is held while it is heard on the wire, and released once it is not", async () => {
    const [silent, near, far] = await Promise.all([
      addMachine("silent", "shop", "10.30.0.1"),
      addMachine("near", "shop", "10.30.0.2"),
      addMachine("far", "shop", "10.31.0.1"),
      applySite("shop", "48h"),
    ]);
    await Promise.all([cluster.startAgent(far), isHeld("silent"), shows("shop", "Connected")]);
    await setReady("silent", "Unknown");
    await eventually(async () =>
      expect((await cluster.get(NodeState, "far")).status.neighbours).toMatchObject([{ result: "NoInterface" }]),
    );
    await reaches("silent", "NoWitness");

    await cluster.startAgent(near);
    await reaches("silent", "Heard");
    await Promise.all([shows("shop", "Holding"), isHeld("silent")]);
    expect(podRequests().filter(({ objectRef }) => objectRef.name === "silent")).toHaveLength(1);

    await silent.powerOff();
    await Promise.all([isOwn("silent"), shows("shop", "NodeMissed"), isHeld("near")]);
    await eventually(async () =>
      expect(await eventsOn("shop")).toEqual(["Node silent: released, as no connected neighbour hears it."]),
    );
    expect(await controller.metric("berth_site_silent_nodes", { site: "shop", state: "Missed" })).toBe(1);

    await setReady("silent", "True");
    await Promise.all([isHeld("silent"), shows("shop", "Connected")]);
    await eventually(async () => expect((await cluster.get(NodeState, "near")).status.neighbours).toBeUndefined());
  });

  test("each pod gets its own seconds back, and one at a Site without holdFor is never written", async () => {
    const ownOf = (seconds) => [OWN[0], { ...UNREACHABLE, tolerationSeconds: seconds }];
    const pods = Array.from({ length: 20 }, (_, seconds) => [`late-${seconds}`, ownOf(seconds)]);
    await Promise.all([addNode("busy", "busy"), applySite("busy", "1h"), addNode("ordinary", "plain")]);
    await Promise.all([isHeld("busy"), setReady("ordinary", "Unknown")]);
    // No Node changes from here on, so only a watch on pods can find these.
    await Promise.all(pods.map(([name, tolerations]) => addPod(name, "busy", tolerations)));
    await Promise.all(pods.map(([name]) => isHeld(name)));
    await applySite("busy");
    await Promise.all(pods.map(([name, tolerations]) => isOwn(name, tolerations)));
    expect(podRequests().filter(({ objectRef }) => objectRef.name === "ordinary")).toEqual([]);
  });

  test("a Site says so when its pods may not be changed, until they may", async () => {
    const admission = (kind, spec) => ({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind,
      metadata: { name: "frozen" },
      spec,
    });
    const rule = { apiGroups: [""], apiVersions: ["v1"], operations: ["UPDATE"], resources: ["pods"] };
    await cluster.apply(
      admission("ValidatingAdmissionPolicy", {
        matchConstraints: { resourceRules: [{ ...rule, resourceNames: ["frozen"] }] },
        validations: [{ expression: "'thawed' in object.metadata.?labels.orValue({})", message: "it is frozen" }],
      }),
      admission("ValidatingAdmissionPolicyBinding", { policyName: "frozen", validationActions: ["Deny"] }),
    );
    await addNode("frozen", "frozen");
    await comesToFail(() => cluster.patch(Pod, "frozen", {}), "it is frozen");
    await applySite("frozen", "1h");
    await shows("frozen", "PodRefused");
    expect(findCondition(await cluster.get(Site, "frozen"), "PodsHeld").message).toMatch(
      /default\/frozen.*it is frozen/,
    );
    await cluster.patch(Pod, "frozen", { metadata: { labels: { thawed: "" } } });
    await Promise.all([isHeld("frozen"), shows("frozen", "Connected")]);
  });

  test("a hold ends holdFor after the node fell silent, and follows an edit of it", async () => {
    await Promise.all([addNode("lone", "cut"), applySite("cut", "1h30m")]);
    await setReady("lone", "Unknown", HOUR_AGO);
    await Promise.all([reaches("lone", "NoWitness"), isHeld("lone")]);
    await applySite("cut", `${Math.ceil((Date.now() - HOUR_AGO) / 1000) + 2}s`);
    await Promise.all([isOwn("lone"), shows("cut", "HoldExpired")]);
    await applySite("cut", "2h");
    await isHeld("lone");
  });

  test("tolerations come back when the node leaves, and when the Site goes", async () => {
    await Promise.all([addNode("leaver", "brief"), addNode("stayer", "brief"), applySite("brief", "1h")]);
    await Promise.all([isHeld("leaver"), isHeld("stayer")]);
    await cluster.patch(Node, "leaver", { metadata: { labels: { [SITE_LABEL]: null } } });
    await Promise.all([isOwn("leaver"), reaches("leaver", undefined), isHeld("stayer")]);
    await cluster.delete(Site, "brief");
    await Promise.all([isOwn("stayer"), reaches("stayer", undefined)]);
  });

  test("DaemonSet and mirror pods are left alone, and a keyless toleration still times not-ready", async () => {
    const any = { operator: "Exists", effect: "NoExecute" };
    const timed = [{ ...any, tolerationSeconds: 7 }];
    await Promise.all([addNode("mixed", "mixed"), applySite("mixed", "1h")]);
    const owner = { apiVersion: "apps/v1", kind: "DaemonSet", name: "logs", uid: "1" };
    await addPod("daemon", "mixed", OWN, { ownerReferences: [owner] });
    await addPod("mirror", "mixed", OWN, { annotations: { "kubernetes.io/config.mirror": "1" } });
    await addPod("keyless", "mixed", timed);
    await Promise.all([isHeld("mixed"), isHeld("keyless", [any])]);
    await eventually(async () => expect(await controller.metric("berth_site_held_pods", { site: "mixed" })).toBe(2));
    await cluster.patch(Node, "mixed", { spec: { taints: [{ key: NOT_READY.key, effect: "NoExecute" }] } });
    await isOwn("keyless", timed);
    await Promise.all([isHeld("mixed"), isOwn("daemon"), isOwn("mirror")]);
  });
});

test("a restarted controller finds nothing to write", async () => {
  // The first kill may cut short a write that the tests above had made due.
  await eventually(async () => {
    await controller.kill();
    const before = writesBy(cluster.api, controller).length;
    await controller.start().ready();
    await expect.poll(() => controller.metric("berth_site_held_pods", { site: "mixed" })).toBe(1);
    await expect.poll(() => controller.metric("berth_site_silent_nodes", { site: "cut", state: "NoWitness" })).toBe(1);
    for (const queue of ["pod-hold", "pod-hold-nodes", "pod-hold-pods"])
      await expect.poll(() => controller.metric("berth_queue_depth", { queue })).toBe(0);
    expect(writesBy(cluster.api, controller).slice(before)).toEqual([]);
  });
});

test("a hold that runs out while no controller runs ends when one starts", async () => {
  await controller.kill();
  await setReady("lone", "Unknown", HOUR_AGO - 3_600_000);
  await controller.start().ready();
  await Promise.all([isOwn("lone"), reaches("lone", "Expired")]);
});
