import { describe, expect, test } from "vitest";
import { VirtualMachineNetworkConfig as Claim, IPBlock, IPPool } from "#api/kinds";
import { Event } from "#kube/kinds";
import { VirtualMachine, VirtualMachineInstance } from "#kubevirt/kinds";
import { vm, vmi } from "#kubevirt/machine.fixture";
import { NetworkAttachmentDefinition } from "#multus/attachment";
import { eventually } from "#sandbox/eventually";
import { parseManifests } from "#sandbox/objects";
import { useCluster } from "../../harness/cluster.js";
import { getLease } from "../../harness/dhcp.js";
import { kubectlFor } from "../../harness/kubectl.js";
import { addressOf, mac } from "../../harness/objects.js";
import { UPSTREAM_CRDS, upstreamCrd, upstreamManifest } from "../../harness/upstream.js";
import { ip, newNetwork, RELEASED, range } from "../controller/network.fixture.js";

const cluster = await useCluster();
const nodes = await Promise.all(["node-a", "node-b"].map((name) => cluster.addNode(name)));
// Started before the other projects' CRDs exist, so that every test also shows them being picked up.
const [controller] = await Promise.all([cluster.startController(), ...nodes.map((node) => cluster.startAgent(node))]);
await cluster.apply(
  ...[VirtualMachine, VirtualMachineInstance, NetworkAttachmentDefinition].map((kind) => upstreamCrd(kind)),
);

const lab = (more) => ({ network: "lab", ...more });
const attachment = (key, config) => {
  const [namespace, name] = key.split("/");
  return {
    apiVersion: NetworkAttachmentDefinition.apiVersion,
    kind: NetworkAttachmentDefinition.kind,
    metadata: { namespace, name },
    spec: { config: JSON.stringify(config) },
  };
};

async function newLab(config) {
  const net = await newNetwork(cluster);
  await net.pool(config);
  return {
    ...net,
    vm: (name, ...rest) => cluster.apply(vm(net.key(name), ...rest)),
    vmi: (name, ...rest) => cluster.apply(vmi(net.key(name), ...rest)),
    shows: (name, ...nics) =>
      eventually(async () =>
        expect((await cluster.get(Claim, net.key(name))).status.networkConfigs).toMatchObject(nics),
      ),
    claims: (...names) =>
      eventually(async () => expect((await net.list(Claim)).map(({ metadata }) => metadata.name)).toEqual(names)),
    event: (name, reason, message) =>
      eventually(async () =>
        expect(await net.list(Event)).toContainEqual(
          expect.objectContaining({
            involvedObject: expect.objectContaining({ kind: "VirtualMachine", name }),
            reason,
            message: expect.stringMatching(message),
          }),
        ),
      ),
  };
}
const at = (host, more) => ({ allocatedIPAddress: ip(host), state: "Allocated", ...more });

test("a VM on an attachment gets its lease and name, on either node, and the pool follows the attachment", async () => {
  const net = await newLab();
  await net.pool({}, { interface: undefined });
  await cluster.apply(attachment(net.key("lab"), { type: "bridge", bridge: "br7" }));
  await net.served("NoPort", /br7/);
  await cluster.apply(attachment(net.key("lab"), { plugins: [{ type: "bridge", bridge: "br0" }] }));
  await net.served("Served");

  await net.vm("web", [lab()], { "berth.dev/hostname": "shop" });
  await net.vmi("web", [lab({ running: mac(101) })]);
  await net.shows("web", at(10));
  for (const node of nodes) {
    const guest = await cluster.addGuest({ node, mac: mac(101) });
    expect(await getLease(guest)).toMatchObject({ address: ip(10), options: { hostname: "shop" } });
    await guest.ip("link set eth0 down");
  }

  await cluster.delete(NetworkAttachmentDefinition, net.key("lab"));
  await net.served("AttachmentMissing", /DHCP is being answered/);
  await cluster.apply(attachment(net.key("lab"), { type: "ovs" }));
  await net.served("UnsupportedAttachment", /"ovs"/);
});

describe.concurrent("a VM's claim", () => {
  test("keeps its address through a stop and a new MAC, and is freed only when VM and instance are gone", async () => {
    const net = await newLab({ pool: range(10) });
    await net.vm("a", [lab()]);
    await net.vmi("a", [lab({ running: mac(1) })]);
    await net.shows("a", at(10));
    await cluster.delete(VirtualMachineInstance, net.key("a"));
    await net.vm("b", [lab({ mac: mac(9) })]);
    await net.event("b", "PoolExhausted", /no free address/);

    await net.vmi("a", [lab({ running: mac(2) })]);
    await net.shows("a", at(10, { macAddress: mac(2) }));
    await cluster.delete(VirtualMachine, net.key("a"));
    await net.vmi("a", [lab({ running: mac(3) })]);
    await net.shows("a", at(10, { macAddress: mac(3) }));

    await cluster.delete(VirtualMachineInstance, net.key("a"));
    await net.shows("b", at(10));
    await net.claims("b");
    await cluster.delete(VirtualMachine, net.key("b"));
    await net.status({ ipv4: { used: 0, available: 1 } });
  });

  test("follows the static address annotation, and a bad one shows on the VM", async () => {
    const net = await newLab({ pool: { ...range(10, 90), exclude: [ip(50)] } });
    const ask = (name, n, address) =>
      net.vm(name, [lab({ mac: mac(n) })], { "static-ip.harvesterhci.io/nic-1": address });
    await ask("a", 1, ip(85));
    await net.shows("a", at(85));
    await ask("a", 1, ip(86));
    await net.shows("a", at(86));
    await net.entry(ip(85), RELEASED);
    for (const [address, reason] of [
      [ip(86), "AddressTaken"],
      [ip(50), "AddressExcluded"],
      ["10.9.9.9", "AddressOffSubnet"],
      ["10.20.0", "InvalidNetworkSetting"],
    ]) {
      await ask("b", 2, address);
      await net.event("b", reason, address);
    }
  });

  test("takes Harvester's MAC annotation, and keeps the address when the MAC reaches the spec", async () => {
    const net = await newLab();
    await net.vm("a", [lab()], { "harvesterhci.io/mac-address": JSON.stringify({ "nic-1": mac(1) }) });
    await net.shows("a", at(10, { macAddress: mac(1) }));
    await net.vm("a", [lab({ mac: mac(1) }), lab({ name: "plugged", mac: mac(2) })]);
    await net.shows("a", at(10), at(11));
    await net.vm("a", [lab({ mac: mac(1) }), lab({ name: "plugged", mac: mac(2), state: "absent" })]);
    await net.shows("a", at(10));
    await net.entry(ip(11), RELEASED);
  });

  test("lists only NICs on pooled networks, in the VM's own namespace, that have not opted out", async () => {
    const net = await newLab();
    const other = await newLab({ pool: range(70) });
    await net.vm("pod-only", [{ mac: mac(1) }]);
    await net.vm("out", [lab({ mac: mac(2) })], { "berth.dev/ignore": "true" });
    await net.vm("two", [{ name: "late", network: "late", mac: mac(3) }, lab({ mac: mac(4) })]);
    await other.vm("two", [lab({ mac: mac(4) })]);
    await net.shows("two", at(10, { networkName: net.key("lab") }));
    await other.shows("two", at(70));
    await net.claims("two");

    await net.pool({ pool: range(30) }, { networkName: "late" }, "any-name");
    await net.shows("two", at(30), at(10));
    await net.vm("two", [lab({ mac: mac(4) })], { "berth.dev/ignore": "nic-1" });
    await net.claims();
    await net.entry(ip(10), RELEASED);
  });

  test("is left alone if it was made by hand", async () => {
    const net = await newLab();
    await net.gets("metal", 1);
    await net.vm("metal", [lab({ mac: mac(2) })]);
    await net.event("metal", "ClaimNotManaged", /made by hand/);
    await net.shows("metal", at(10, { macAddress: mac(1) }));
  });
});

test("a restart keeps a stopped VM's address, and holds back that of a VM deleted meanwhile", async () => {
  const net = await newLab();
  await net.vm("stopped", [lab({ mac: mac(1) })]);
  await net.shows("stopped", at(10));
  await net.vm("gone", [lab({ mac: mac(2) })]);
  await net.shows("gone", at(11));
  await controller.stop();
  await cluster.delete(VirtualMachine, net.key("gone"));
  await net.vm("new", [lab({ mac: mac(3) })]);
  await controller.start().ready();
  await net.shows("new", at(12));
  await net.entry(ip(11), { ownerMissing: true });
  await net.claims("new", "stopped");
  await net.shows("stopped", at(10));
});

test.each([
  [[IPBlock, IPPool, Claim, VirtualMachine]],
  [[VirtualMachine, IPPool, IPBlock, Claim]],
  [[Claim, IPPool, VirtualMachine, IPBlock]],
])("a restore without status gives every VM its address (order %#)", async (order) => {
  const net = await newLab();
  for (const [i, name] of ["c", "b", "a"].entries()) {
    await net.vm(name, [lab({ mac: mac(i + 1) })]);
    await net.shows(name, at(10 + i));
  }
  await eventually(async () => expect((await net.list(IPPool))[0].metadata.annotations).toBeDefined());
  await controller.stop();
  const backup = await Promise.all(order.map((kind) => net.list(kind)));
  for (const [i, kind] of order.entries())
    for (const { metadata } of backup[i]) await cluster.client.delete(kind, metadata);
  await controller.start().ready();

  for (const [i, kind] of order.entries()) {
    for (const {
      metadata: { name, namespace, labels, annotations },
      spec,
    } of backup[i]) {
      // Like a restore tool, skip what is there already.
      await cluster.client
        .create(kind, { metadata: { name, namespace, labels, annotations }, spec })
        .catch(({ code }) => expect(code).toBe(409));
    }
  }
  for (const [i, name] of ["c", "b", "a"].entries()) await net.shows(name, at(10 + i));
});

describe.runIf(UPSTREAM_CRDS)("published manifests", () => {
  const kubectl = kubectlFor(cluster);
  const apply = (file, flags = "--validate=true") =>
    kubectl(`apply ${flags} -f -`, upstreamManifest(file).replace("network.harvesterhci.io/", "berth.dev/"));

  test.concurrent.each([
    ["nad-bridge-conflist", { interface: "br10" }],
    ["nad-bridge-host-local", { interface: "br1" }],
    ["nad-bridge-mtu", { interface: "cni0" }],
    ["nad-bridge-tuning-conflist", { interface: "br1" }],
    ["nad-bridge-vlan10", { interface: "br1", vlan: 10 }],
    ["nad-macvlan-conflist", { interface: "eth0" }],
    ["nad-ovs-vlan100", undefined],
  ])("%s", async (file, segment) => {
    const net = await newNetwork(cluster);
    const [, networkName] = /\/(\S+) created/.exec(await apply(file, `--namespace=${net.namespace}`));
    await net.pool({}, { interface: undefined, networkName });
    if (!segment) await net.served("UnsupportedAttachment", /"ovs"/);
    await net.told("node-a", segment);
  });

  test.each([
    ["vm-pod-and-bridge", "default/br1", "br1"],
    ["vm-qualified-network", "default/mynet", "anet"],
    ["vm-two-multus-networks", "kube-system/ovs-vlan40", "ovs-bridge2"],
  ])("%s gets an address once it runs", async (file, networkName, nic) => {
    const net = await newNetwork(cluster);
    await net.pool({}, { networkName });
    const [machine] = parseManifests(upstreamManifest(file));
    const status = { interfaces: [{ name: nic, mac: mac(1) }] };
    await cluster.apply(machine, {
      ...machine,
      kind: VirtualMachineInstance.kind,
      spec: machine.spec.template.spec,
      status,
    });
    expect(await addressOf(cluster, machine.metadata.name)).toBe(ip(10));
  });

  test("Harvester's pool works, and its two invalid examples are refused with the cause", async () => {
    await apply("ippool-net-48");
    await cluster.apply(vm("on-48", [{ network: "net-48", mac: mac(1) }]));
    expect(await addressOf(cluster, "on-48")).toBe("192.168.48.82");
    expect(await apply("ippool-misindented")).toContain("start belongs inside pool");
    expect(await apply("vmnetcfg-test-vm")).toContain("networkConfig is spelt networkConfigs");
  });
});
