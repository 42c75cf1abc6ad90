import { describe, expect, test } from "vitest";
import { IPBlock, IPPool } from "#api/kinds";
import { HOLDERS_ANNOTATION } from "#api/names";
import { IPAddress, IPAddressClaim } from "#capi/ipam";
import { CLUSTER_NAME_LABEL, Cluster } from "#capi/kinds";
import { findCondition } from "#kube/conditions";
import { CustomResourceDefinition, Event } from "#kube/kinds";
import { parseKey } from "#kube/object";
import { eventually } from "#sandbox/eventually";
import { berthFor } from "../../harness/cli.js";
import { useCluster } from "../../harness/cluster.js";
import { mac } from "../../harness/objects.js";
import { upstreamCrd } from "../../harness/upstream.js";
import { ip, newNetwork, range } from "../controller/network.fixture.js";

const cluster = await useCluster();
const { client } = cluster;
const crds = [upstreamCrd(IPAddressClaim, { status: true }), upstreamCrd(IPAddress), upstreamCrd(Cluster)];
await cluster.apply(...crds);
const controller = await cluster.startController();

async function newLab(config, spec, kinds = { IPAddressClaim, IPAddress }) {
  const net = await newNetwork(cluster);
  if (config) await net.pool(config, spec);
  const ref = (name) => parseKey(net.key(name));
  const ready = (name, reason = "Ready") =>
    eventually(async () => {
      const claim = await cluster.get(kinds.IPAddressClaim, net.key(name));
      expect(findCondition(claim, "Ready")?.reason).toBe(reason);
      return claim;
    });
  const lab = {
    ...net,
    ref,
    says: ready,
    ask: (name, labels) =>
      client.create(kinds.IPAddressClaim, {
        metadata: { ...ref(name), labels },
        spec: { poolRef: { apiGroup: "berth.dev", kind: "IPPool", name: "lab" } },
      }),
    async has(name) {
      const { status } = await ready(name);
      return (await cluster.get(kinds.IPAddress, net.key(status.addressRef.name))).spec.address;
    },
    take: (name, labels) => lab.ask(name, labels).then(() => lab.has(name)),
    async drop(name) {
      await client.delete(kinds.IPAddressClaim, ref(name));
      await eventually(async () => expect(await client.get(kinds.IPAddressClaim, ref(name))).toBeUndefined());
    },
    pause: (paused) => client.apply(Cluster, { metadata: ref("work"), spec: { paused } }),
  };
  return lab;
}
const IN_CLUSTER = { [CLUSTER_NAME_LABEL]: "work" };

/** As a restore or a move does: no status, no UIDs. */
async function copy(kind, objects, { namespace }) {
  for (const { metadata, spec } of objects) {
    const annotations = JSON.parse(
      JSON.stringify(metadata.annotations ?? {}).replaceAll(`${metadata.namespace}/`, `${namespace}/`),
    );
    const { name, labels, finalizers } = metadata;
    await client.create(kind, { metadata: { name, namespace, labels, annotations, finalizers }, spec });
  }
}

async function bound(config = {}) {
  const lab = await newLab(config, { networkName: undefined, dhcp: false });
  await lab.pause(false);
  for (const name of ["c", "b", "a"]) await lab.take(name, IN_CLUSTER);
  await eventually(async () =>
    expect((await lab.list(IPPool))[0].metadata.annotations[HOLDERS_ANNOTATION]).toBe("IPAddressClaim"),
  );
  await lab.pause(true);
  return lab;
}

describe.concurrent("an IPAddressClaim", () => {
  test("gets an IPAddress by the contract, from the same ledger as VMs, and frees it at once", async () => {
    const lab = await newLab({ pool: range(10, 11) });
    await lab.gets("vm", 1);
    await lab.pause(false);
    expect(await lab.take("a", IN_CLUSTER)).toBe(ip(11));
    expect(await cluster.get(IPAddress, lab.key("a"))).toMatchObject({
      metadata: {
        labels: IN_CLUSTER,
        finalizers: ["ipam.cluster.x-k8s.io/protect-address"],
        ownerReferences: [
          { kind: "IPAddressClaim", name: "a", controller: true, blockOwnerDeletion: true },
          { kind: "IPPool", name: "lab", controller: false, blockOwnerDeletion: true },
        ],
      },
      spec: {
        prefix: 24,
        gateway: ip(1),
        claimRef: { name: "a" },
        poolRef: { apiGroup: "berth.dev", kind: "IPPool", name: "lab" },
      },
    });
    await lab.ask("b");
    await lab.says("b", "PoolExhausted");
    await lab.drop("a");
    expect(await lab.has("b")).toBe(ip(11));
  });

  test("that is deleted at once leaves nothing, and another provider's is left alone", async () => {
    const lab = await newLab({});
    const foreign = await client.create(IPAddressClaim, {
      metadata: lab.ref("foreign"),
      spec: { poolRef: { apiGroup: "ipam.cluster.x-k8s.io", kind: "InClusterIPPool", name: "lab" } },
    });
    await Promise.all([0, 1, 2, 3, 4, 5].map((n) => lab.ask(`brief-${n}`).then(() => lab.drop(`brief-${n}`))));
    await lab.take("last");
    await lab.drop("last");
    await lab.status({ ipv4: { used: 0, released: 0, available: 191 } });
    await eventually(async () => expect(await lab.list(IPAddress)).toEqual([]));
    expect(await client.get(IPAddressClaim, foreign.metadata)).toEqual(foreign);
  });

  test("that misspells its Cluster or its pool's kind is told so", async () => {
    const lab = await newLab({});
    await lab.ask("cluster", { [CLUSTER_NAME_LABEL]: "wrok" });
    await client.create(IPAddressClaim, {
      metadata: lab.ref("kind"),
      spec: { poolRef: { apiGroup: "berth.dev", kind: "IpPool", name: "lab" } },
    });
    await eventually(async () => {
      const events = await lab.list(Event);
      expect(Object.fromEntries(events.map(({ reason, message }) => [reason, message]))).toMatchObject({
        ClusterMissing: expect.stringContaining(lab.key("wrok")),
        UnknownPoolKind: 'spec.poolRef.kind must be IPPool, not "IpPool".',
      });
    });
    expect(await lab.list(IPAddress)).toEqual([]);
  });

  test("that goes without its finalizer takes its IPAddress along", async () => {
    const lab = await newLab({});
    await lab.take("forced");
    await client.patch(IPAddressClaim, lab.ref("forced"), {
      metadata: { finalizers: [], annotations: { "cluster.x-k8s.io/paused": "" } },
    });
    await lab.drop("forced");
    await eventually(async () => expect(await lab.list(IPAddress)).toEqual([]));
  });

  test("gets the address reserved for it, each time, and DHCP if that names a MAC", async () => {
    const reservations = [
      { address: ip(10), claimName: "node-0" },
      { address: ip(5), claimName: "node-1", macAddress: mac(1) },
    ];
    const lab = await newLab({ reservations });
    expect(await lab.take("other")).toBe(ip(11));
    for (const _ of [1, 2]) {
      expect([await lab.take("node-0"), await lab.take("node-1")]).toEqual([ip(10), ip(5)]);
      await lab.entry(ip(5), { owner: expect.stringMatching(/^IPAddressClaim/), mac: mac(1) });
      await Promise.all([lab.drop("node-0"), lab.drop("node-1")]);
    }
    await lab.ready("Ready");
  });

  test("keeps its address while its pool is away, and an IPAddress cannot be deleted from under it", async () => {
    const lab = await newLab({});
    await lab.take("a");
    await cluster.delete(IPAddress, lab.key("a"));
    await cluster.delete(IPPool, lab.key("lab"));
    await lab.says("a", "PoolNotReady");
    await lab.ask("b");
    await lab.pool({ pool: range(10, 11) });
    expect([await lab.has("a"), await lab.has("b")]).toEqual([ip(10), ip(11)]);
  });

  test("restored before its IPAddress and its paused Cluster gets nothing new, and then its old address", async () => {
    const source = await bound();
    const target = await newLab({}, { networkName: undefined, dhcp: false });
    await copy(IPAddressClaim, await source.list(IPAddressClaim), target);
    await target.status({ ipv4: { used: 0 } });
    await copy(IPAddress, await source.list(IPAddress), target);
    await target.pause(true);
    expect(await target.take("new")).toBe(ip(13));
    expect((await target.list(IPAddressClaim)).filter(({ status }) => status)).toHaveLength(1);
    await target.pause(false);
    expect(await Promise.all(["c", "b", "a"].map((name) => target.has(name)))).toEqual([10, 11, 12].map(ip));
  });

  test("keeps its address through a move, after which the blocks are rebuilt", async () => {
    const source = await bound();
    const target = await newLab();
    await target.pause(true);
    for (const kind of [IPPool, IPAddressClaim, IPAddress]) await copy(kind, await source.list(kind), target);
    await target.ready("BlockMissing");
    await target.ask("new", IN_CLUSTER);
    for (const kind of [IPAddress, IPAddressClaim]) {
      for (const { metadata } of await source.list(kind)) {
        await client.patch(kind, metadata, { metadata: { finalizers: null } });
        await client.delete(kind, source.ref(metadata.name));
      }
    }
    await source.status({ ipv4: { used: 0 } });

    await target.pause(false);
    expect(await Promise.all(["c", "b", "a", "new"].map((name) => target.has(name)))).toEqual([10, 11, 12, 13].map(ip));
    await target.ready("Ready");
    const { uid } = (await cluster.get(IPAddressClaim, target.key("a"))).metadata;
    await eventually(async () =>
      expect((await cluster.get(IPAddress, target.key("a"))).metadata.ownerReferences[0].uid).toBe(uid),
    );
  });

  test("that shares a lost block with VMs waits for berth repair", async () => {
    const lab = await newLab({});
    await lab.take("a");
    await lab.gets("vm", 1);
    await eventually(async () =>
      expect((await lab.list(IPPool))[0].metadata.annotations[HOLDERS_ANNOTATION]).toContain(","),
    );
    await client.delete(IPBlock, (await lab.list(IPBlock))[0].metadata);
    await lab.ready("BlockMissing");
    const berth = await berthFor(cluster.api);
    const repair = await berth(`repair ${lab.key("lab")}`);
    expect(repair).toMatchObject({ code: 0 });
    await lab.entry(ip(10), { owner: `IPAddressClaim/${lab.key("a")}/address` });
  });
});

test("a cluster that serves only v1beta1 gets the same", async () => {
  await controller.stop();
  const old = (kind) => ({ ...kind, apiVersion: kind.olderVersions[0] });
  for (const kind of [IPAddressClaim, IPAddress]) {
    const crd = await cluster.get(CustomResourceDefinition, `${kind.plural}.ipam.cluster.x-k8s.io`);
    const newest = crd.spec.versions.find(({ name }) => name === "v1beta2");
    const older = crd.spec.versions.find(({ name }) => name === "v1beta1") ?? { ...newest, name: "v1beta1" };
    await client.patch(CustomResourceDefinition, crd.metadata, {
      spec: {
        versions: [
          { ...older, storage: true },
          { ...newest, served: false, storage: false },
        ],
      },
    });
    await eventually(() => expect(client.list(kind)).rejects.toMatchObject({ code: 404 }));
  }
  await controller.start().ready();
  const lab = await newLab({}, {}, { IPAddressClaim: old(IPAddressClaim), IPAddress: old(IPAddress) });
  expect(await lab.take("a")).toBe(ip(10));
  expect((await lab.says("a")).status.v1beta2.conditions).toMatchObject([{ type: "Ready", status: "True" }]);
  await lab.drop("a");
});
