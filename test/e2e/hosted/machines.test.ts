import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { HostedCluster } from "#api/hosted-kinds";
import { Machine, MachineSet } from "#capi/kinds";
import { ConfigMap, CustomResourceDefinition, Namespace, Node, Secret } from "#kube/kinds";
import { EndpointSlice, Service } from "#kube/networking";
import { Pod } from "#kube/pods";
import { VirtualMachine } from "#kubevirt/kinds";
import { eventually } from "#sandbox/eventually";
import { receivedAfter, useCluster, writesBy } from "../../harness/cluster.js";
import { accountFrom } from "../../harness/deploy.js";
import {
  addMachine,
  addNode,
  addPayload,
  addSet,
  addVm,
  berth,
  internalIPs,
  readiness,
  tenantService,
} from "../../harness/hosted-machines.js";
import { ApiProxy } from "../../harness/proxy.js";
import { standInCrd, upstreamCrd } from "../../harness/upstream.js";
import { hostedCluster, useHosted } from "./hosted.fixture.js";

const [{ home, guest, homeAccount, guestAccount, startController, conditionOf }, infra] = await Promise.all([
  useHosted(),
  useCluster({ audit: true, crds: false, flags: ["--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112"] }),
]);
await Promise.all([
  home.apply(upstreamCrd(Machine, { status: true }), standInCrd(MachineSet), standInCrd(VirtualMachine)),
  home.addNamespace("other"),
  infra.apply(upstreamCrd(VirtualMachine)),
  infra.addNamespace("vms"),
]);
const infraAccount = await accountFrom(infra, "remote/hosted-cluster-infra.yaml", "vms");
const [guestLink, infraLink] = await Promise.all([ApiProxy.start(guest.api), ApiProxy.start(infra.api)]);
const kubevirt = { generateID: "abc", credentials: { infraNamespace: "vms" } };
await home.apply(hostedCluster({ release: "r1", platform: { type: "KubeVirt", kubevirt } }));
await home.client.create(ConfigMap, {
  metadata: { namespace: "default", name: "release-r1" },
  data: { "node-upgrader": "upgrader:1" },
});
const PARTS = "--hosted-parts=node,drainer,machine,inplaceupgrader";
const controller = await startController([
  PARTS,
  "--no-leader-election",
  "--operate-on-release=r1",
  `--target-kubeconfig=${guestLink.kubeconfig({ token: guestAccount.token })}`,
  `--infra-kubeconfig=${infraLink.kubeconfig({ token: infraAccount.token })}`,
]);

const STATUS = { subresource: "status" } as const;
const Budget = {
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  plural: "poddisruptionbudgets",
  namespaced: true,
};
const has = (text) => expect.stringContaining(text);
const becomes = (read, wanted) => eventually(async () => expect(await read()).toEqual(wanted));
const annotate = (cluster, kind, name, short) => cluster.patch(kind, name, { metadata: { annotations: berth(short) } });
const noteOn = async (cluster, kind, name, key) =>
  (await cluster.get(kind, name)).metadata.annotations?.[`berth.dev/${key}`];
const nodeSays = (name, key, wanted) => becomes(() => noteOn(guest, Node, name, key), wanted);
const setSays = (name, key, wanted) => becomes(() => noteOn(home, MachineSet, name, `nodePool${key}`), wanted);
const shown = (text) => becomes(async () => (await conditionOf())?.message, has(text));
const labelsOf = async (name) => (await guest.get(Node, name)).metadata.labels ?? {};
const specOf = async (name) => (await guest.get(Node, name)).spec;
const cordon = (name, unschedulable = true) => guest.patch(Node, name, { spec: { unschedulable } });
const setReady = (name, ...how) => guest.client.patch(Node, { name }, { status: readiness(...how) }, STATUS);
const writes = () =>
  [
    ...writesBy(home.api, homeAccount),
    ...writesBy(guest.api, guestAccount),
    ...writesBy(infra.api, infraAccount),
  ].filter(({ objectRef }) => objectRef?.resource !== "hostedclusters");

/** A Node and its Machine. */
async function join(name, metadata = {}, options = {}) {
  await addNode(guest.client, name);
  await addMachine(home.client, { name, ...metadata }, options);
}

/** Ends a pod that is being deleted, as its kubelet would. */
async function stopPod(name, namespace = "default") {
  await eventually(async () => Boolean((await guest.get(Pod, `${namespace}/${name}`)).metadata.deletionTimestamp));
  await guest.client.request("DELETE", `/api/v1/namespaces/${namespace}/pods/${name}`, {
    body: { gracePeriodSeconds: 0 },
  });
}

async function runPod(name, nodeName, metadata = {}, more = {}) {
  const spec = { nodeName, containers: [{ name: "main", image: "app" }], ...more };
  const pod = await guest.client.create(Pod, { metadata: { namespace: "default", name, ...metadata }, spec });
  await guest.client.patch(Pod, pod.metadata, { status: { phase: "Running", ...readiness() } }, STATUS);
}

/** A budget over the pods labelled `app: NAME`. Gives the function that sets how many may go. */
async function protect(name) {
  const spec = { minAvailable: 1, selector: { matchLabels: { app: name } } };
  const { metadata } = await guest.client.create(Budget, { metadata: { namespace: "default", name }, spec });
  const allow = (disruptionsAllowed) => {
    const status = { observedGeneration: 1, disruptionsAllowed, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1 };
    return guest.client.patch(Budget, metadata, { status }, STATUS);
  };
  await allow(0);
  return allow;
}

const sliceOf = (name) => infra.client.get(EndpointSlice, { namespace: "vms", name });
const endpointsOf = async (name) => (await sliceOf(name))?.endpoints;
const leadsTo = (address, ready = true) => [{ addresses: [address], conditions: { ready, serving: ready } }];
const setMachine = (name, status) => home.client.patch(Machine, { namespace: "default", name }, { status }, STATUS);

async function addPool(set, size, short = {}) {
  const ownerReferences = await addSet(home.client, set, short);
  await Promise.all(Array.from({ length: size }, (_, n) => join(`${set}-${n}`, { ownerReferences })));
  // The last Machine's status has then reached the controller.
  for (let n = 0; n < size; n++) await nodeSays(`${set}-${n}`, "labelsSynced", "true");
}

const target = (set, version) => annotate(home, MachineSet, set, { nodePoolTargetConfigVersion: version });
const upgradePodOf = (node) => `${node.replace(/-\d+$/, "")}-upgrade/upgrade-${node}`;
const podOn = (node) => eventually(() => guest.get(Pod, upgradePodOf(node)));

async function ask(node, request, more = {}) {
  await annotate(guest, Node, node, { ...more, desiredDrain: request });
  await nodeSays(node, "lastAppliedDrain", request);
}

/** Plays the upgrade image, and the kubelet when the pod is deleted. */
async function upgrade(node, version = "v2") {
  const { metadata } = await podOn(node);
  for (const request of [`drain-${version}`, `uncordon-${version}`]) await ask(node, request, { state: "Working" });
  await annotate(guest, Node, node, { state: "Done", currentConfig: version });
  await stopPod(metadata.name, metadata.namespace);
}

describe.concurrent("side by side", () => {
  test("labels and taints follow the Machine, and others' are left alone", async () => {
    const gpu = { key: "gpu", value: "a", effect: "NoSchedule" };
    const theirs = { key: "theirs", effect: "NoExecute" };
    const extra = { key: "extra", effect: "NoSchedule" };
    await addNode(guest.client, "marked", { labels: { own: "1" } }, { taints: [theirs, gpu] });
    await addMachine(home.client, {
      name: "marked",
      labels: { "managed.berth.dev.team": "a", "managed.berth.dev.node-role.kubernetes.io/db": "", private: "1" },
      annotations: berth({ nodePool: "default/blue", nodePoolTaints: JSON.stringify([gpu, extra, extra]) }),
    });
    const lasting = { own: "1", "berth.dev/nodePool": "blue" };
    await becomes(() => labelsOf("marked"), { ...lasting, team: "a", "node-role.kubernetes.io/db": "" });
    expect((await specOf("marked")).taints).toEqual([theirs, gpu, extra]);

    await annotate(home, Machine, "marked", { nodePoolTaints: "[oops" });
    await shown("on the Machine marked, the annotation berth.dev/nodePoolTaints must be a JSON list");
    await guest.patch(Node, "marked", { metadata: { labels: { team: "drift" } } });
    await becomes(async () => (await labelsOf("marked")).team, "a");
    expect((await specOf("marked")).taints).toHaveLength(3);

    const labels = { "managed.berth.dev.team": "b", "managed.berth.dev.node-role.kubernetes.io/db": null };
    await home.patch(Machine, "marked", { metadata: { labels, annotations: berth({ nodePoolTaints: null }) } });
    await becomes(() => labelsOf("marked"), { ...lasting, team: "b" });
    expect((await specOf("marked")).taints).toEqual([theirs, gpu]);
  });

  test("a Node gets no Machine but the one in its namespace and cluster that names it", async () => {
    const labels = { "managed.berth.dev.trusted": "yes" };
    const annotations = { "cluster.x-k8s.io/machine": "honest", "cluster.x-k8s.io/cluster-namespace": "default" };
    await addNode(guest.client, "claimant", { annotations });
    await addMachine(home.client, { name: "claimant", namespace: "other", labels });
    await addMachine(home.client, { name: "claimant", labels }, { spec: { clusterName: "other" } });
    await join("honest", { labels });
    await becomes(() => labelsOf("honest"), { trusted: "yes" });
    expect(await labelsOf("claimant")).toEqual({});

    await addMachine(home.client, { name: "rival" }, { status: { nodeRef: { name: "honest" } } });
    await shown("several Machines: honest, rival");
    await home.delete(Machine, "rival");
  });

  test("a drain keeps to disruption budgets, shows its progress, and fails at the Machine's timeout", async () => {
    await join("busy");
    const allow = await protect("db");
    const ownerReferences = [{ apiVersion: "apps/v1", kind: "DaemonSet", name: "d", uid: "1", controller: true }];
    await runPod("db", "busy", { labels: { app: "db" } });
    await runPod("loose", "busy", {}, { terminationGracePeriodSeconds: 77, volumes: [{ name: "tmp", emptyDir: {} }] });
    await runPod("daemon", "busy", { ownerReferences });
    await annotate(guest, Node, "busy", { desiredDrain: "drain-1" });
    await nodeSays("busy", "drainMessage", has("default/db (The disruption budget db needs 1 healthy pods"));
    expect(await specOf("busy")).toEqual({ unschedulable: true });
    expect((await guest.get(Pod, "loose")).metadata).toMatchObject({ deletionGracePeriodSeconds: 77 });
    await stopPod("loose");

    await home.patch(Machine, "busy", { spec: { deletion: { nodeDrainTimeoutSeconds: 1 } } });
    await nodeSays("busy", "drainState", "Failed");
    await shown("drainer busy: not drained within the Machine's 1 s");
    expect(await noteOn(guest, Node, "busy", "lastAppliedDrain")).toBeUndefined();

    await allow(1);
    await stopPod("db");
    await nodeSays("busy", "lastAppliedDrain", "drain-1");
    expect(await noteOn(guest, Node, "busy", "drainState")).toBeUndefined();
    expect((await guest.get(Pod, "daemon")).metadata.deletionTimestamp).toBeUndefined();
    await becomes(async () => (await conditionOf()).message, expect.not.stringContaining("drainer busy"));
  });

  test("more stuck drains than workers stall no other, and only what was done is acknowledged", async () => {
    const names = Array.from({ length: 11 }, (_, n) => `stuck-${n}`);
    await protect("stuck");
    await Promise.all(
      names.map(async (name) => {
        await runPod(name, name, { labels: { app: "stuck" } });
        await addNode(guest.client, name, {
          annotations: berth({ desiredDrain: "drain-1", lastAppliedDrain: "uncordon-0" }),
        });
        await nodeSays(name, "drainState", "Draining");
      }),
    );
    await addNode(guest.client, "empty", { annotations: berth({ desiredDrain: "reboot-1" }) });
    await nodeSays("empty", "drainState", "Invalid");
    await ask("empty", "drain-1");

    await Promise.all(
      names.map(async (name) => {
        await ask(name, "uncordon-0");
        expect(await specOf(name)).toEqual({});
      }),
    );
  });

  test("EndpointSlices follow Machines, VMs and Services", async () => {
    const service = "default-ingress-passthrough-service-abc";
    const [v4, v6] = [`${service}-vm-ipv4`, `${service}-vm-ipv6`];
    const ports = [
      { name: "http", port: 80, targetPort: 30_080 },
      { name: "tls", port: 443, targetPort: "tls" },
    ];
    const status = { phase: "Provisioned", ...internalIPs("junk", "fe80::1", "10.1.0.5", "10.244.0.1", "fd00::5") };
    await addMachine(home.client, { name: "vm" }, { status });
    await infra.client.create(Service, {
      metadata: { namespace: "vms", name: service },
      spec: { ports, ipFamilyPolicy: "RequireDualStack" },
    });
    const vm = await addVm(infra.client, "vm", [{ name: "tls", port: 30_443 }], "vms");
    await becomes(() => endpointsOf(v4), leadsTo("10.1.0.5", false));
    expect(await sliceOf(v4)).toMatchObject({
      metadata: { labels: { "kubernetes.io/service-name": service }, ownerReferences: [{ uid: vm.metadata.uid }] },
      ports: [{ port: 30_080 }, { name: "tls", port: 30_443, protocol: "TCP" }],
    });
    await setMachine("vm", { phase: "Running" });
    await becomes(() => endpointsOf(v6), leadsTo("fd00::5"));
    await infra.delete(EndpointSlice, `vms/${v4}`);
    await becomes(() => endpointsOf(v4), leadsTo("10.1.0.5"));
    await setMachine("vm", internalIPs("10.1.0.6"));
    await becomes(async () => (await sliceOf(v6)).endpoints ?? [], []);

    await infra.patch(Service, `vms/${service}`, { spec: { ports: [{ name: "x", port: 1, targetPort: "nameless" }] } });
    await shown("the VM has no port named nameless");
    const { addressType, metadata } = await sliceOf(v4);
    const labels = { ...metadata.labels, "berth.dev/hosted-cluster": "neighbour" };
    const { annotations } = metadata;
    await infra.client.create(EndpointSlice, {
      metadata: { namespace: "vms", name: "theirs", labels, annotations },
      addressType,
    });
    await infra.delete(Service, `vms/${service}`);
    await becomes(() => Promise.all([sliceOf(v4), sliceOf(v6)]), [undefined, undefined]);
    expect(await sliceOf("theirs")).toBeDefined();
  });

  test("an upgrade goes node by node, around an offline one, and leaves no payload behind", async () => {
    await addPool("blue", 3);
    await setReady("blue-0", "Unknown");
    const claim = { desiredConfig: "v2", currentConfig: "v2", state: "Done" };
    await annotate(guest, Node, "blue-2", { ...claim, labelsSynced: null });
    // The controller has then seen both Nodes' changes, before it hears of the target from another cluster.
    await nodeSays("blue-2", "labelsSynced", "true");
    await addPayload(home.client, "blue", "v2");
    await target("blue", "v2");
    expect((await podOn("blue-1")).spec).toMatchObject({
      nodeName: "blue-1",
      hostPID: true,
      containers: [{ image: "upgrader:1", securityContext: { privileged: true } }],
      volumes: [{ hostPath: { path: "/" } }, { secret: { secretName: "config-v2" } }],
    });
    const { data } = await guest.get(Secret, "blue-upgrade/config-v2");
    expect([gunzipSync(Buffer.from(data.config, "base64")).toString(), atob(data.hash)]).toEqual([
      "secret of v2",
      "v2",
    ]);

    await setReady("blue-1", "Unknown");
    await setSays("blue", "UpgradeInProgressTrue", "0 of 3 Machines are at v2. Updating blue-1 (not Ready).");
    await setReady("blue-1");
    await upgrade("blue-1");
    // It claimed the version beforehand, and gets its pod all the same.
    await upgrade("blue-2");
    await setSays("blue", "UpgradeInProgressTrue", has("2 of 3 Machines are at v2. Left to catch up: blue-0"));
    await becomes(() => guest.client.list(Secret, { namespace: "blue-upgrade" }), []);

    await setReady("blue-0");
    await upgrade("blue-0");
    const atRest = berth({ nodePoolCurrentConfigVersion: "v2", nodePoolTargetConfigVersion: "v2" });
    await becomes(async () => (await home.get(MachineSet, "blue")).metadata.annotations, atRest);
    await becomes(() => guest.client.list(Secret, { namespace: "blue-upgrade" }), []);
  });

  test("an upgrade lifts its own cordon, and leaves an administrator's", async () => {
    await addPool("grey", 2, { nodePoolMaxUnavailable: "2" });
    await cordon("grey-0");
    await addPayload(home.client, "grey", "v2");
    await target("grey", "v2");
    await Promise.all([upgrade("grey-0"), upgrade("grey-1")]);
    await setSays("grey", "CurrentConfigVersion", "v2");
    expect([await specOf("grey-0"), await specOf("grey-1")]).toEqual([{ unschedulable: true }, {}]);
    await becomes(() => guest.client.list(Secret, { namespace: "grey-upgrade" }), []);
  });

  test("a pod that has ended is replaced, and never updated", async () => {
    await addPool("green", 1, { nodePoolMaxUnavailable: "5" });
    await addPayload(home.client, "green", "v2");
    await target("green", "v2");
    const { metadata } = await podOn("green-0");
    await guest.client.patch(Pod, metadata, { status: { phase: "Failed" } }, STATUS);
    await eventually(async () => (await podOn("green-0")).metadata.uid !== metadata.uid);
    await upgrade("green-0");
    await setSays("green", "CurrentConfigVersion", "v2");
    const onPods = () => writes().filter(({ objectRef }) => objectRef.resource === "pods");
    await becomes(() => new Set(onPods().map(({ verb }) => verb)), new Set(["create", "delete"]));
  });

  test("a Degraded node halts an upgrade, and a new target mends it once its payload is there", async () => {
    await addPool("red", 2);
    await addPayload(home.client, "red", "v2");
    await target("red", "v2");
    await podOn("red-0");
    await annotate(guest, Node, "red-0", { state: "Degraded", reason: "disk full" });
    await setSays("red", "UpgradeInProgressFalse", has("Failed on red-0 (disk full)"));
    expect(await noteOn(home, MachineSet, "red", "nodePoolUpgradeInProgressTrue")).toBeUndefined();

    await target("red", "v3");
    await setSays("red", "UpgradeInProgressFalse", "Waiting for the key payload in the Secret token-red-v3.");
    expect((await podOn("red-0")).metadata.deletionTimestamp).toBeUndefined();
    await addPayload(home.client, "red", "v3");
    await stopPod("upgrade-red-0", "red-upgrade");
    expect(await noteOn(guest, Node, "red-1", "desiredConfig")).toBeUndefined();
    await upgrade("red-0", "v3");

    await podOn("red-1");
    await home.delete(MachineSet, "red");
    await stopPod("upgrade-red-1", "red-upgrade");
    await becomes(() => guest.client.list(Secret, { namespace: "red-upgrade" }), []);
  });

  test("no payload goes into a namespace that someone else made", async () => {
    await guest.addNamespace("taken-upgrade");
    await addPool("taken", 1);
    await addPayload(home.client, "taken", "v2");
    await target("taken", "v2");
    await setSays("taken", "UpgradeInProgressFalse", has("was not made by berth"));
    expect(await guest.client.list(Secret, { namespace: "taken-upgrade" })).toEqual([]);
    expect((await guest.get(Namespace, "taken-upgrade")).metadata.labels).toEqual({
      "kubernetes.io/metadata.name": "taken-upgrade",
    });
    await target("taken", null);
    await setSays("taken", "UpgradeInProgressFalse", undefined);
  });
});

test("uncordon lifts only berth's own cordon, even after a restart", async () => {
  const names = ["ours", "theirs", "theirs-since", "never-drained"];
  // Labelled as by a kubelet: the API server records no writers of an object that was made with no fields.
  await Promise.all(names.map((name) => addNode(guest.client, name, { labels: { "kubernetes.io/hostname": name } })));
  await Promise.all([cordon("theirs"), cordon("never-drained")]);
  await Promise.all(["ours", "theirs", "theirs-since"].map((name) => ask(name, "drain-1")));
  await ask("ours", "drain-2");

  await controller.stop();
  await cordon("theirs-since", false);
  await cordon("theirs-since");
  await controller.start().ready();
  await Promise.all(names.map((name) => ask(name, "uncordon-1")));
  const cordoned = { unschedulable: true };
  expect(await Promise.all(names.map(specOf))).toEqual([{}, cordoned, cordoned, cordoned]);
  for (const name of names) expect(await noteOn(guest, Node, name, "cordoned")).toBeUndefined();
});

/** Waits until the controller has had no work for longer than it gathers changes. */
async function settled() {
  let idle = 0;
  await eventually(async () => (idle = (await controller.metric("berth_queue_depth")) === 0 ? idle + 1 : 0) > 5);
}

test("pause and the release gate hold every part", async () => {
  await addPool("held", 1);
  await addPayload(home.client, "held", "v2");
  await addVm(infra.client, "held-0", [], "vms");
  await setMachine("held-0", internalIPs("10.1.0.7"));
  await home.patch(HostedCluster, "guest", { spec: { pausedUntil: "true" } });
  await becomes(async () => (await conditionOf()).reason, "Paused");
  await settled();
  const pausedAt = Date.now();

  await home.patch(Machine, "held-0", { metadata: { labels: { "managed.berth.dev.team": "a" } } });
  await annotate(guest, Node, "empty", { desiredDrain: "uncordon-2" });
  await infra.client.create(Service, tenantService("web", "vms"));
  await target("held", "v2");
  await settled();
  await home.patch(HostedCluster, "guest", { spec: { pausedUntil: null, release: "r2" } });
  await settled();
  expect(receivedAfter(pausedAt, writes())).toEqual([]);

  await home.patch(HostedCluster, "guest", { spec: { release: "r1" } });
  await becomes(() => labelsOf("held-0"), { team: "a" });
  await nodeSays("empty", "lastAppliedDrain", "uncordon-2");
  await becomes(() => endpointsOf("web-held-0-ipv4"), leadsTo("10.1.0.7"));
  await becomes(() => endpointsOf("web-vm-ipv4"), leadsTo("10.1.0.6"));
  await podOn("held-0");
});

test("nothing is written at rest or on a restart, even in mid-upgrade", async () => {
  await settled();
  const restingAt = Date.now();
  await controller.stop();
  await controller.start().ready();
  await eventually(
    async () => (await controller.metric("berth_reconciles_total", { queue: "hosted-machine/vms" })) > 0,
  );
  await eventually(async () => (await controller.metric("berth_reconciles_total", { queue: "hosted-upgrade" })) > 0);
  await settled();
  expect(receivedAfter(restingAt, writes())).toEqual([]);
});

test("one cluster being down stalls no work on another", async () => {
  infraLink.refuse();
  await setMachine("held-0", internalIPs("10.1.0.8"));
  await upgrade("held-0");
  await shown("machine vms: cannot watch");

  // A restart skips the wait for the next retry, and shows that the guest is not needed to start.
  await controller.kill();
  infraLink.restore();
  guestLink.blackHole();
  await controller.start().ready();
  await home.patch(Machine, "held-0", { metadata: { labels: { "managed.berth.dev.team": "b" } } });
  await setMachine("held-0", internalIPs("10.1.0.9"));
  await becomes(() => endpointsOf("web-held-0-ipv4"), leadsTo("10.1.0.9"));
  expect(await labelsOf("held-0")).toEqual({ team: "a" });
});

test("v1beta1 Machines work too, with their VMs in the management cluster", async () => {
  await controller.kill();
  const kind = { ...Machine, apiVersion: "cluster.x-k8s.io/v1beta1" };
  const [older, newer] = [kind, Machine].map((it) => standInCrd(it, { status: true }).spec.versions[0]);
  const versions = [older, { ...newer, served: false, storage: false }];
  await home.patch(CustomResourceDefinition, "machines.cluster.x-k8s.io", { spec: { versions } });
  await becomes(() => home.client.get(Machine, { namespace: "default", name: "busy" }), undefined);
  await home.patch(HostedCluster, "guest", { spec: { platform: { kubevirt: { credentials: null } } } });
  const metadata = { labels: { "managed.berth.dev.team": "old" } };
  await join("old", metadata, { kind, spec: { nodeDrainTimeout: "1ms" }, status: internalIPs("10.1.0.10") });
  await runPod("slow", "old");
  await annotate(guest, Node, "old", { desiredDrain: "drain-1" });
  await addVm(home.client, "old");
  await home.client.create(Service, tenantService("web"));

  await startController([PARTS, "--no-leader-election"]);
  await becomes(() => labelsOf("old"), { team: "old" });
  await nodeSays("old", "drainState", "Failed");
  await becomes(async () => (await home.get(EndpointSlice, "web-old-ipv4")).endpoints, leadsTo("10.1.0.10"));
});
