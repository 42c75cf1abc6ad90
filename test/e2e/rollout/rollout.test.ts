// The tests stand in for kubelets and for Kubernetes's DaemonSet controller. test/cluster has the real ones.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { NodeState } from "#api/kinds";
import { findCondition, timestamp } from "#kube/conditions";
import { Event, Node } from "#kube/kinds";
import { ownedBy } from "#kube/object";
import { Pod } from "#kube/pods";
import { BUDGET_ANNOTATION, ControllerRevision, DaemonSet, MODE_ANNOTATION } from "#rollout/daemonset";
import { HASH_LABEL } from "#rollout/pods";
import { ROLLED_OUT, StaticPodSet } from "#rollout/static-kinds";
import { eventually } from "#sandbox/eventually";
import { scratchFolder } from "#sandbox/isolation";
import { berthFor, said } from "../../harness/cli.js";
import { receivedAfter, useCluster, writesBy } from "../../harness/cluster.js";
import { rolloutReaches, staticPodSet } from "../../harness/rollout.js";

const cluster = await useCluster({ audit: true });
const { client } = cluster;
const controller = await cluster.startController({
  flags: ["--no-leader-election", "--controllers=node-state,daemonpodupdater,yurtstaticset"],
});

const STATUS = { subresource: "status" };
const berth = await berthFor(cluster.api);
const readyIs = (status) => ({ conditions: [{ type: "Ready", status, lastTransitionTime: timestamp(Date.now()) }] });
const setReady = (name, status) => client.patch(Node, { name }, { status: readyIs(status) }, STATUS);
const setPodStatus = ({ name, namespace }, status) => client.patch(Pod, { name, namespace }, { status }, STATUS);
const removePod = ({ name, namespace }) =>
  client.request("DELETE", `/api/v1/namespaces/${namespace}/pods`, {
    query: { fieldSelector: `metadata.name=${name}` },
    body: { gracePeriodSeconds: 0 },
  });
const becomes = (read, wanted) => eventually(async () => expect(await read()).toEqual(wanted));
const reaches = (name, reason) => rolloutReaches(cluster, name, reason);

test("no pod is read until a rollout asks for it", async () => {
  await eventually(() => expect(controller.logs.match(/controller started/g)).toHaveLength(3));
  const byController = cluster.api.requests().filter(({ user }) => user.username === controller.user);
  expect(byController.filter(({ objectRef }) => ["pods", "controllerrevisions"].includes(objectRef?.resource))).toEqual(
    [],
  );
});

/** A DaemonSet at revision v1, with a Ready pod on each of its nodes NAME-a, NAME-b and so on. */
async function addDaemonSet(name, count, annotations) {
  const labels = { app: name };
  const where = { namespace: "default" };
  const spec = (image) => ({ nodeSelector: labels, containers: [{ name: "main", image }] });
  const template = (image) => ({ metadata: { labels }, spec: spec(image) });
  const set = await client.create(DaemonSet, {
    metadata: { name, ...where, annotations },
    spec: { selector: { matchLabels: labels }, updateStrategy: { type: "OnDelete" }, template: template("v0") },
  });
  const owned = (hash) => ({
    ...where,
    labels: { ...labels, [HASH_LABEL]: hash },
    ownerReferences: ownedBy(DaemonSet, set),
  });
  const pods = () => client.list(Pod, { labelSelector: `app=${name}` });
  const api = {
    node: (letter) => `${name}-${letter}`,
    async edit(hash) {
      const { metadata } = await client.patch(DaemonSet, set.metadata, { spec: { template: template(hash) } });
      const revision = metadata.generation;
      await client.create(ControllerRevision, {
        metadata: { name: `${name}-${hash}`, ...owned(hash) },
        revision,
        data: {},
      });
      await client.patch(DaemonSet, metadata, { status: { observedGeneration: revision } }, STATUS);
    },
    async run(letter, hash, status = readyIs("True")) {
      const metadata = { name: api.node(letter), ...owned(hash) };
      await removePod(metadata);
      await client.create(Pod, { metadata, spec: { ...spec(hash), nodeName: metadata.name } });
      await setPodStatus(metadata, status);
    },
    deleted: async () =>
      (await pods()).flatMap(({ metadata }) => (metadata.deletionTimestamp ? metadata.name.at(-1) : [])).join(""),
    events: async () =>
      (await client.list(Event, { fieldSelector: `involvedObject.uid=${set.metadata.uid}` }))
        .map((one) => one.message)
        .join(),
  };
  await Promise.all(
    "abcdef"
      .slice(0, count)
      .split("")
      .map(async (letter) => {
        await client.create(Node, { metadata: { name: api.node(letter), labels } });
        await client.patch(Node, { name: api.node(letter) }, { spec: { taints: null } });
        await Promise.all([setReady(api.node(letter), "True"), api.run(letter, "v1")]);
      }),
  );
  await api.edit("v1");
  return api;
}

let probes = 0;
/** Each kind has its own watch. A controller that updates a new DaemonSet has seen every earlier Node and pod. */
async function controllerCaughtUp() {
  const probe = await addDaemonSet(`probe${probes++}`, 1, { [MODE_ANNOTATION]: "Auto" });
  await probe.edit("v2");
  await becomes(probe.deleted, "a");
}

async function addHost(name, group, withFolder = true) {
  const folder = scratchFolder("manifests");
  const machine = await cluster.addNode(name, { group });
  await setReady(name, "True");
  const agent = await cluster.startAgent(machine, { flags: withFolder ? [`--static-pod-dir=${folder}`] : [] });
  const file = (set) => join(folder, `berth-${set}.json`);
  const manifest = (set) => (existsSync(file(set)) ? JSON.parse(readFileSync(file(set), "utf8")) : undefined);
  const has = (set, image) => becomes(() => manifest(set)?.spec.containers[0].image, image);
  const state = () => cluster.get(NodeState, name);
  const reports = (set, wanted) =>
    becomes(async () => (await state()).status.staticPods.find((one) => one.name === set)?.state, wanted);
  /** Waits for the manifest, and shows its mirror pod. */
  async function runs(set, image, status = readyIs("True")) {
    await has(set, image);
    const pod = manifest(set);
    const metadata = { ...pod.metadata, name: `${set}-${name}` };
    await removePod(metadata);
    await client.create(Pod, { metadata, spec: { ...pod.spec, nodeName: name } });
    await setPodStatus(metadata, status);
  }
  return { name, machine, agent, folder, file, has, runs, state, reports };
}

const crashing = { containerStatuses: [{ name: "main", restartCount: 3, lastState: { terminated: { exitCode: 7 } } }] };
const applySet = (name, image, spec) =>
  cluster.apply(staticPodSet(name, { image }, { nodeSelector: { matchLabels: { group: name } }, ...spec }));

describe.concurrent("side by side", () => {
  test("a DaemonSet goes around nodes that are or go offline, and a bad revision stops at the budget", async () => {
    const set = await addDaemonSet("auto", 5, { [MODE_ANNOTATION]: " auto", [BUDGET_ANNOTATION]: "1" });
    await setReady(set.node("a"), "Unknown");
    await controllerCaughtUp();
    await set.edit("v2");
    await becomes(set.deleted, "b");
    await setReady(set.node("b"), "Unknown");
    await becomes(set.deleted, "bc");
    await set.run("c", "v2", crashing);
    await eventually(async () => expect(await set.events()).toContain("auto-c (container main exited with code 7)"));
    // As after an outage: down for a moment, and no reason to take the bad revision.
    await Promise.all([setReady(set.node("a"), "True"), set.run("a", "v1", readyIs("False"))]);
    expect(await berth("rollout status ds/auto")).toMatchObject(
      said(1, /BudgetSpent[^]*auto-b +Lost[^]*auto-a +Waiting/),
    );
    expect(await set.deleted()).toBe("b");

    await set.run("a", "v1");
    await controllerCaughtUp();
    await set.edit("v3");
    for (const letter of "cade") {
      await becomes(set.deleted, ["b", letter].sort().join(""));
      await set.run(letter, "v3");
    }
    expect(await berth("rollout status DaemonSet/auto")).toMatchObject(said(0, /NodesOffline/));
  });

  test("an approval is for one revision and for the nodes named", async () => {
    const set = await addDaemonSet("manual", 3, { [MODE_ANNOTATION]: "Manual", [BUDGET_ANNOTATION]: "100%" });
    await set.edit("v2");
    expect(
      await Promise.all([berth("rollout approve ds/manual v1 --all"), berth("rollout approve ds/manual v2 nobody")]),
    ).toMatchObject([said(1, /is v2, not v1/), said(1, /not in the rollout: nobody/)]);
    expect(await berth("rollout approve ds/manual v2 Manual-B")).toMatchObject(said(0, /for 1 node/));
    await becomes(set.deleted, "b");
    await set.run("b", "v2");
    await set.edit("v3");
    const { items } = JSON.parse((await berth("rollout status -o json")).output);
    expect(items.find(({ name }) => name === "manual")).toMatchObject({ revision: "v3", reason: "AwaitingApproval" });
    expect(await set.deleted()).toBe("");
    await berth("rollout approve ds/manual v3 -l app=manual");
    await becomes(set.deleted, "abc");
  });

  test("a DaemonSet with a wrong annotation says so, and keeps its pods", async () => {
    const set = await addDaemonSet("wrong", 1, { [MODE_ANNOTATION]: "Auto", [BUDGET_ANNOTATION]: "half" });
    await set.edit("v2");
    await eventually(async () => expect(await set.events()).toMatch(/max-unavailable must be .* not "half"/));
    expect(await set.deleted()).toBe("");
  });

  test("a static pod is installed node by node, rolled back, retried and removed", async () => {
    const [a, b, plain] = await Promise.all([addHost("a", "web"), addHost("b", "web"), addHost("0", "web", false)]);
    // Only once the controller knows of both agents is a sure to go first.
    await applySet("web", "v1", { rollout: "Manual" });
    await becomes(async () => (await reaches("web", "AwaitingApproval")).message, "Not yet approved: a, b.");
    await applySet("web", "v1", { rollout: "Auto" });
    await a.reports("web", "Trying");
    await b.has("web", undefined);
    for (const host of [a, b]) await host.runs("web", "v1");
    await eventually(async () =>
      expect(await reaches("web", "NodesOffline")).toMatchObject({
        nodes: 3,
        updatedNodes: 2,
        offlineNodes: 1,
        message: expect.stringContaining("0 (its agent has no --static-pod-dir)"),
      }),
    );

    await applySet("web", "v2");
    await a.has("web", "v2");
    await a.agent.kill();
    await a.runs("web", "v2", crashing);
    expect((await reaches("web", "Halted")).message).toContain("a (container main exited with code 7)");
    await a.agent.start().ready();
    await a.runs("web", "v1");
    await b.has("web", "v1");
    expect(readdirSync(a.folder)).toEqual(["berth-web.json"]);

    expect(await berth("rollout retry bstatic/web")).toMatchObject(said(0, /again on 1 node/));
    await Promise.all([a, b].map((host) => host.runs("web", "v2")));
    await b.reports("web", "Installed");

    await cluster.patch(Node, "a", { metadata: { labels: { group: null } } });
    await a.has("web", undefined);
    await b.agent.stop();
    await cluster.delete(StaticPodSet, "web");
    await becomes(() => client.get(StaticPodSet, { name: "web" }), undefined);
    await b.has("web", "v2");
    await b.agent.start().ready();
    await b.has("web", undefined);
    for (const host of [a, b, plain]) await becomes(async () => (await host.state()).spec.staticPods, undefined);
  });

  test("time runs out only for a node that is in touch, unless the set says otherwise", async () => {
    const host = await addHost("far", "slow");
    const nodeSelector = { matchLabels: { group: "slow" } };
    await applySet("slow", "v1", { timeoutSeconds: 1 });
    expect((await reaches("slow", "Halted")).message).toMatch(/timeoutSeconds: the kubelet shows no such pod/);
    await host.has("slow", undefined);

    await Promise.all([
      applySet("slow", "v2", { timeoutSeconds: 12 }),
      applySet("tunnel", "v1", { nodeSelector, cutOffSeconds: 13 }),
    ]);
    await Promise.all([host.has("slow", "v2"), host.has("tunnel", "v1")]);
    await host.agent.stop();
    await host.machine.cutManagement();
    host.agent.start();
    await host.has("tunnel", undefined);
    await host.runs("slow", "v2");
    await host.machine.restoreManagement();
    await host.reports("slow", "Installed");
    expect((await reaches("tunnel", "Halted")).message).toContain("out of touch for cutOffSeconds");
  });

  test("another's manifest is left alone, and a restore in any order removes nothing", async () => {
    const host = await addHost("old", "etcd");
    const theirs = "kind: Pod\r\nmetadata: {name: etcd, namespace: kube-system}\r\n";
    for (const [retry, file] of [host.file("etcd"), join(host.folder, "etcd.yaml")].entries()) {
      writeFileSync(file, theirs);
      await applySet("etcd", "v1", { retry });
      expect((await reaches("etcd", "Halted")).message).toMatch(
        retry ? /etcd.yaml, which berth/ : /not written by berth/,
      );
      expect(readFileSync(file, "utf8")).toBe(theirs);
      rmSync(file);
    }
    await applySet("etcd", "v1", { retry: 2 });
    await host.runs("etcd", "v1");
    await host.reports("etcd", "Installed");

    // The Node comes back without its label, and the agent without its state.
    await host.agent.stop();
    rmSync(join(cluster.stateDir(host.machine), "static-pods"), { recursive: true });
    await cluster.delete(Node, "old");
    await becomes(() => client.get(NodeState, { name: "old" }), undefined);
    await client.create(Node, { metadata: { name: "old" } });
    await setReady("old", "True");
    await host.agent.start().ready();
    await host.reports("etcd", "Installed");
    await reaches("etcd", "NoNodes");
    expect(findCondition(await cluster.get(StaticPodSet, "etcd"), ROLLED_OUT).status).toBe("False");
    expect(await berth("rollout status bstatic/etcd")).toMatchObject(
      said(1, /NoNodes\s+spec.nodeSelector selects no node/),
    );
    await cluster.patch(Node, "old", { metadata: { labels: { group: "etcd" } } });
    await reaches("etcd", "Complete");
    await eventually(() => expect(host.agent.logs.match(/"trying":/g)).toHaveLength(3));
  });

  test.for([
    ["secret", {}, { volumes: [{ name: "v", secret: { secretName: "s" } }] }, /spec.volumes\[0].secret: .* a Secret/],
    ["typo", {}, { hostNetwrk: true }, /unknown field "spec.hostNetwrk"/],
    ["empty", {}, { containers: [] }, /spec.containers: Required/],
    ["homeless", { namespace: "nowhere" }, {}, /"nowhere" not found/],
  ])("the static pod %s is refused before any node is touched", async ([name, spec, podSpec, cause]) => {
    await cluster.apply(staticPodSet(name, { image: "v1" }, spec, podSpec));
    expect((await reaches(name, "Invalid")).message).toMatch(cause);
    const orders = (await client.list(NodeState)).flatMap((state) => state.spec.staticPods ?? []);
    expect(orders.filter((order) => order.name === name)).toEqual([]);
    await cluster.delete(StaticPodSet, name);
  });
});

test("each pod was deleted once, and a restarted controller writes nothing but a standing fault's Event", async () => {
  const writes = () => writesBy(cluster.api, controller).filter(({ objectRef }) => objectRef.resource !== "events");
  const deletions = () => writes().filter(({ verb, objectRef }) => verb === "delete" && objectRef.resource === "pods");
  await becomes(() => deletions().filter(({ responseStatus }) => responseStatus.code === 200).length, 10 + probes);

  await becomes(async () => (await client.list(StaticPodSet)).length, 3);
  await becomes(async () => (await cluster.get(NodeState, "old")).spec.staticPods, [{ name: "etcd" }]);
  await becomes(
    async () => (await cluster.get(NodeState, "far")).spec.staticPods,
    [{ name: "slow" }, { name: "tunnel" }],
  );
  await reaches("slow", "Complete");
  await controller.stop();
  const stoppedAt = Date.now();
  await controller.start().ready();
  for (const queue of ["static-pod-set", "daemonset-rollout"])
    await eventually(async () => (await controller.metric("berth_reconciles_total", { queue })) >= 3);
  expect(receivedAfter(stoppedAt, writes())).toEqual([]);
});
