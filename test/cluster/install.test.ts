import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { IPBlock, IPPool, NodeState, VirtualMachineNetworkConfig } from "#api/kinds";
import { Node } from "#kube/kinds";
import { VERSION } from "#runtime/version";
import { clientOf } from "#sandbox/client";
import { BERTH_NAMESPACE } from "#sandbox/identities";
import { Wire } from "#sandbox/wire";
import { ROOT } from "../../scripts/bundle.js";
import { getLease } from "../harness/dhcp.js";
import { addressOf, claim, mac, pool } from "../harness/objects.js";
import { isReady, useBed } from "./bed/bed.js";

// One installation's life: each test goes on from the one before.
const NODES = ["node-a", "node-b"];
const NAMESPACE = `--namespace=${BERTH_NAMESPACE}`;
const RELEASE = ["berth", join(ROOT, "deploy/chart"), NAMESPACE];

const bed = await useBed();
const { cluster } = bed;
let guests;

beforeAll(async () => {
  const nodes = await Promise.all(NODES.map((name) => bed.addNode(name)));
  guests = await Promise.all(nodes.map(({ machine }, n) => cluster.addGuest({ node: machine, mac: mac(n) })));
});

const podsOf = (component) => bed.pods(`app.kubernetes.io/component=${component}`);
const agentOn = async (node) => (await podsOf("agent")).find(({ spec }) => spec.nodeName === node).metadata.name;
const inAgent = async (node, ...command) => bed.kubectl("exec", NAMESPACE, await agentOn(node), "--", ...command);
const speakers = async () => (await cluster.get(IPPool, "lab")).status?.speakers?.toSorted();

async function ports() {
  const listings = await Promise.all(bed.nodes.map(({ machine }) => machine.run("ip", "-json", "link")));
  return listings.map((links) => JSON.parse(links).filter(({ ifname }) => ifname.startsWith("berth")).length);
}

async function expectRunning(imageOf) {
  for (const component of ["controller", "agent"]) {
    const summary = (pod) => ({
      ready: isReady(pod),
      image: pod.spec.containers[0].image,
      account: pod.spec.serviceAccountName,
      probe: pod.spec.containers[0].readinessProbe.httpGet.path,
      restarts: pod.status.containerStatuses?.[0].restartCount,
    });
    const name = `berth-${component}`;
    const wanted = { ready: true, image: imageOf(name), account: name, probe: "/readyz", restarts: 0 };
    await expect.poll(async () => (await podsOf(component)).map(summary)).toEqual([wanted, wanted]);
  }
}

const released = (name) => `${name}:${VERSION}`;
const next = (name) => `localhost/${name}:next`;

test("helm install brings up pods that are Ready by their probes, under their own accounts", async () => {
  await bed.helm("install", ...RELEASE, "--set-literal=agent.providerIdTemplate=metal://rack1/{nodeName}");
  await expectRunning(released);
});

test("a real client on each node gets its lease", async () => {
  await cluster.apply(pool("lab"), ...guests.map((guest) => claim(guest.name, guest.mac)));
  await expect.poll(speakers).toEqual(NODES);
  for (const guest of guests) {
    expect(await getLease(guest)).toMatchObject({
      address: await addressOf(cluster, guest.name),
      serverIP: "10.20.0.2",
    });
  }
});

test("the dry run works by kubectl exec, with no flag for the node or the cluster", async () => {
  const report = JSON.parse(await inAgent("node-a", "berth-agent", "--dry-run", "--output=json"));
  expect(report).toMatchObject({
    node: "node-a",
    exitCode: 0,
    api: { reachable: true, user: `system:serviceaccount:${BERTH_NAMESPACE}:berth-agent`, missingPermissions: [] },
    segments: [{ pools: [{ name: "default/lab" }] }],
  });
});

test("an agent may write its own NodeState, and is refused on another's", async () => {
  const token = await inAgent("node-a", "cat", "/var/run/secrets/kubernetes.io/serviceaccount/token");
  const asAgent = clientOf({ kubeconfig: cluster.api.writeKubeconfig({ token }) });
  const write = (name) => asAgent.patch(NodeState, { name }, { status: {} }, { subresource: "status" });
  expect((await write("node-a")).metadata.name).toBe("node-a");
  await expect(write("node-b")).rejects.toThrow("this token is bound to node-a");
});

test("each Node gets its provider ID", async () => {
  for (const name of NODES) {
    await expect.poll(async () => (await cluster.get(Node, name)).spec.providerID).toBe(`metal://rack1/${name}`);
  }
});

test("helm upgrade replaces every pod, and guests get each lease on the first try meanwhile", async () => {
  for (const node of bed.nodes) {
    const images = (await node.ctr("images", "list", "--quiet")).split("\n");
    for (const name of ["berth-controller", "berth-agent"]) {
      const image = images.find((candidate) => candidate.endsWith(released(name)));
      await node.ctr("images", "tag", image, next(name));
    }
  }
  const upgraded = new AbortController();
  const asking = guests.map(async (guest) => {
    const address = await addressOf(cluster, guest.name);
    const wire = Wire.open(guest);
    const outcomes = [];
    while (!upgraded.signal.aborted) {
      const lease = wire.lease(guest.mac, { timeoutMs: 10_000 });
      outcomes.push(await lease.then((reply) => reply.address, String));
      await sleep(50);
    }
    wire.close();
    return { address, outcomes };
  });
  try {
    const images = ["controller", "agent"].map((part) => `--set=${part}.image=${next(`berth-${part}`)}`);
    await bed.helm("upgrade", ...RELEASE, "--reuse-values", ...images);
    await expectRunning(next);
    await expect.poll(speakers).toEqual(NODES);
  } finally {
    upgraded.abort();
  }
  for (const { address, outcomes } of await Promise.all(asking)) {
    expect(new Set(outcomes)).toEqual(new Set([address]));
  }
});

test("helm uninstall leaves no pod and no port, and keeps pools, claims and blocks", async () => {
  const userData = async () => {
    const lists = [IPPool, VirtualMachineNetworkConfig, IPBlock].map((kind) => cluster.client.list(kind));
    return (await Promise.all(lists))
      .flat()
      .map(({ metadata: { uid, deletionTimestamp }, spec }) => ({ uid, deletionTimestamp, spec }));
  };
  const before = await userData();
  expect(before).toHaveLength(4);
  // Both ends of a veth.
  expect(await ports()).toEqual([2, 2]);

  await bed.helm("uninstall", "berth", NAMESPACE);
  await expect.poll(async () => (await bed.pods()).map(({ metadata }) => metadata.name)).toEqual([]);
  expect(await bed.kubectl("get", "daemonsets", "--all-namespaces", "--output=name")).toBe("");
  expect(await ports()).toEqual([0, 0]);
  expect(await userData()).toEqual(before);
});

test("the kustomize base comes up, and serves what the chart left", async () => {
  await bed.kubectl("apply", "--kustomize", join(ROOT, "deploy/manifests"));
  await expectRunning(released);
  expect((await getLease(guests[0])).address).toBe(await addressOf(cluster, guests[0].name));
});
