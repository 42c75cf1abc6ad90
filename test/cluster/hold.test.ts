import { beforeAll, expect, test } from "vitest";
import { NodeState } from "#api/kinds";
import { findCondition } from "#kube/conditions";
import { Node } from "#kube/kinds";
import { eventually } from "#sandbox/eventually";
import { SITE_LABEL, Site } from "#sites/kinds";
import { writesBy } from "../harness/cluster.js";
import { isReady, useBed } from "./bed/bed.js";
import { BUSYBOX_IMAGE } from "./bed/node-config.js";

// One outage after another: each test goes on from the one before.
const UNREACHABLE = { key: "node.kubernetes.io/unreachable", operator: "Exists", effect: "NoExecute" };
const TOLERATED_SECONDS = 1;
const KUBELET = { config: { nodeLeaseDurationSeconds: 4 } };

const bed = await useBed({
  audit: true,
  berthImages: false,
  controllerManagerFlags: ["--node-monitor-grace-period=8s", "--node-monitor-period=1s", "--node-eviction-rate=10"],
});
const { cluster } = bed;
let a, b, outsider, own;

const pod = async (name) => (await bed.pods(`app=${name}`))[0];
const secondsOf = async (name) =>
  (await pod(name)).spec.tolerations.find(({ key }) => key === UNREACHABLE.key).tolerationSeconds;
const tolerationsOf = async (name) => (await pod(name)).spec.tolerations;
const isEvicted = async (name) =>
  findCondition(await pod(name), "DisruptionTarget")?.reason === "DeletionByTaintManager";
const readinessOf = async (name) => findCondition(await cluster.get(Node, name), "Ready").status;
const stateOf = async (name) => (await cluster.get(NodeState, name)).spec.hold?.state;

/** NaN while the node has no such taint. */
async function secondsTainted(name) {
  const { taints = [] } = (await cluster.get(Node, name)).spec;
  const taint = taints.find(({ key, effect }) => key === UNREACHABLE.key && effect === "NoExecute");
  return (Date.now() - Date.parse(taint?.timeAdded)) / 1000;
}

/** A pod of the node's own name. */
function addPod(name) {
  const spec = {
    nodeName: name,
    tolerations: [{ ...UNREACHABLE, tolerationSeconds: TOLERATED_SECONDS }],
    containers: [{ name: "main", image: BUSYBOX_IMAGE }],
  };
  return cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { name, labels: { app: name } }, spec });
}

async function addMember(name, address) {
  const flags = [`--node-ip=${address}`, `--node-labels=${SITE_LABEL}=shop`];
  const node = await bed.addNode(name, { ...KUBELET, flags, wait: false });
  await node.machine.ip(`address add ${address}/24 dev br0`);
  await Promise.all([bed.ready(node), cluster.startAgent(node.machine)]);
  await addPod(name);
  await eventually(async () => isReady(await pod(name)));
  return node;
}

beforeAll(async () => {
  await cluster.installCrds();
  await cluster.client.apply(Site, { metadata: { name: "shop" }, spec: {} });
  [a, b, outsider] = await Promise.all([
    addMember("a", "10.30.0.1"),
    addMember("b", "10.30.0.2"),
    bed.addNode("outsider", KUBELET),
    // With no node Ready anywhere, Kubernetes evicts nothing, and there would be nothing to show.
    bed.addNode("cloud", KUBELET),
    cluster.startController({ flags: ["--no-leader-election", "--controllers=node-state,site,pod-hold"] }),
  ]);
  await addPod("outsider");
  own = await tolerationsOf("a");
  await bed.kubectl("patch", "bsite", "shop", "--type=merge", "-p", '{"spec":{"holdFor":"48h"}}');
  for (const name of ["a", "b"]) await eventually(async () => expect(await secondsOf(name)).toBeUndefined());
});

test("pods outlast their toleration while the site's uplink is down, and one outside the site does not", async () => {
  await Promise.all([a, b, outsider].map(({ machine }) => machine.blackHoleManagement()));
  for (const name of ["a", "b"]) await expect.poll(() => secondsTainted(name)).toBeGreaterThan(TOLERATED_SECONDS + 3);
  await expect.poll(() => isEvicted("outsider")).toBe(true);
  expect([await isEvicted("a"), await isEvicted("b")]).toEqual([false, false]);
});

test("a node that stays cut off keeps its pods while its neighbour hears it", async () => {
  await b.machine.restoreManagement();
  await bed.ready(b);
  await expect.poll(() => stateOf("a")).toBe("Heard");
  expect(await secondsTainted("a")).toBeGreaterThan(TOLERATED_SECONDS + 3);
  expect([await readinessOf("a"), await isEvicted("a"), await secondsOf("a")]).toEqual(["Unknown", false, undefined]);

  await a.machine.restoreManagement();
  await bed.ready(a);
  expect((await pod("a")).status.containerStatuses).toMatchObject([{ restartCount: 0, state: { running: {} } }]);
});

test("a dead node's pods get their toleration back, and are evicted", async () => {
  await a.machine.powerOff();
  await expect.poll(() => isEvicted("a")).toBe(true);
  expect([await stateOf("a"), await tolerationsOf("a")]).toEqual(["Missed", own]);
  expect([await isEvicted("b"), await secondsOf("b")]).toEqual([false, undefined]);
});

test("berth has written no node's Lease or status, and evicted nothing itself", () => {
  const writes = writesBy(cluster.api, ...cluster.daemons).map(({ verb, objectRef }) => ({ verb, ...objectRef }));
  const onPods = writes.filter(({ resource }) => resource === "pods");
  expect(new Set(onPods.map(({ verb, subresource }) => subresource ?? verb))).toEqual(new Set(["patch"]));
  expect(writes.filter(({ namespace }) => namespace === "kube-node-lease")).toEqual([]);
  expect(writes.filter(({ resource, subresource }) => resource === "nodes" && subresource)).toEqual([]);
});
